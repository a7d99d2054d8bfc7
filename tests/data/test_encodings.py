import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import bugspy
from bugspy.syntax import read_source

MODEL = "model {\n  # the patient\u2019s risk\n  for (i in 1:2) { events[i] ~ dbin(risk[town[i]], 10) }\n"
MODEL += "  for (k in 1:2) { risk[k] ~ dbeta(1, 1) }\n}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
def test_model_data_and_inits_in_each_encoding(tmp_path, encoding):
    texts = {"model.bug": MODEL, "data.csv": "town,events\nZürich,3\nZärich,5\n", "inits.R": "risk <- c(.5, .5) # ½"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text, encoding=encoding, newline="\r\n")
    model = bugspy.load(tmp_path / "model.bug", tmp_path / "data.csv")
    risk = model.sample(inits=tmp_path / "inits.R", burnin=10, draws=1000, seed=1).summary()["risk[Zürich]"]
    assert risk.mean == pytest.approx(4 / 12, abs=4 * 0.131 / 4000**0.5)


def test_big_endian_utf_16(tmp_path):
    (tmp_path / "model.bug").write_text("\ufeff" + MODEL, encoding="utf-16-be")
    assert read_source(tmp_path / "model.bug").text == MODEL


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff"), max_size=6))
def test_the_shortest_utf_8_is_never_taken_for_anything_else(tmp_path, text):
    (tmp_path / "short.txt").write_bytes(text.encode())
    assert read_source(tmp_path / "short.txt").text == text


def test_a_binary_file_is_refused(tmp_path):
    (tmp_path / "model.odc").write_bytes(b"CDOo\0\0\0\0\xf2\x81model { }")
    with pytest.raises(bugspy.BugsError, match=r"(?s)not plain text.*\.odc"):
        read_source(tmp_path / "model.odc")

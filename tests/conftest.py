import pytest

import bugspy.model  # noqa: F401  (completes the registries before they are copied)
from bugspy.library.distribution import DISTRIBUTIONS
from bugspy.library.registry import FUNCTIONS


@pytest.fixture
def own_registries(monkeypatch):
    """What the test defines is forgotten after it."""
    for registry in (FUNCTIONS, DISTRIBUTIONS):
        monkeypatch.setattr(registry, "meanings", {name: list(each) for name, each in registry.meanings.items()})


@pytest.fixture
def without_mode_search(monkeypatch):
    """For tests of where chains start. After a short burn-in, each then stays in its own region."""
    monkeypatch.setattr("bugspy.warmup.find_modes", lambda *_: [])

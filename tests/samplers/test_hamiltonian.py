"""Gradients against differences, and the learned metric against a known covariance."""

import numpy as np
import pytest
from engine.harness import Example, Subject
from engine.identity import check_identity
from engine.rows.gradient import ROWS

import bugspy
from bugspy.graph.variables import STATE
from bugspy.native.program import Program
from bugspy.native.storage import Buffer, Memory
from bugspy.samplers.auto import schedules
from bugspy.samplers.hamiltonian import Hamiltonian, runs, smooth_cells
from bugspy.samplers.hamiltonian.metric import Metric


@pytest.mark.parametrize("example", [row for row in ROWS if "Hamiltonian" in row.name], ids=lambda row: row.name)
@pytest.mark.parametrize("shortest_run", [1, 1000])
def test_the_gradient_is_the_slope_of_the_density_in_its_coordinates(example, shortest_run, monkeypatch):
    monkeypatch.setattr(runs, "SHORTEST_RUN", shortest_run)
    subject = Subject(example)
    check_gradient(subject, subject.updates[0].density)


def test_the_gradient_through_nested_sums_of_an_n_mixture():
    text = """a ~ dnorm(1, 1); p ~ dbeta(3, 3); log(mean) <- a
        for (i in 1:12) { N[i] ~ dpois(mean); for (j in 1:2) { y[i, j] ~ dbin(p, N[i]) } }"""
    example = Example("N-mixture", text, {"y": np.arange(24).reshape(12, 2) % 3}, plan=by_gradient)
    check_gradient(subject := Subject(example), subject.updates[0].density)


def by_gradient(graph):
    return schedules(graph, "auto")[-1].updates


def check_gradient(subject, density):
    memory = Memory()
    program = Program({"read": density.coordinates.read_state, "evaluate": density.evaluate})
    state = subject.valid_states(np.random.default_rng(1), 1)[0]
    memory.attach(STATE, state.copy())
    program.call("read", memory)
    program.call("evaluate", memory)
    size, position = density.coordinates.size, memory[density.coordinates.position]
    gradient, start = memory[density.gradient][:size].copy(), position.copy()
    assert memory[STATE][subject.unknown] == pytest.approx(state[subject.unknown]), "the maps are not inverse"

    def at(slot, step):
        position[:] = start
        position[slot] += step
        return program.call("evaluate", memory)

    assert gradient == pytest.approx([(at(k, 1e-6) - at(k, -1e-6)) / 2e-6 for k in range(size)], rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("example", [row for row in ROWS if "Hamiltonian" in row.name], ids=lambda row: row.name)
def test_rows_sorted_into_runs_give_the_joint_density(example, monkeypatch):
    monkeypatch.setattr(runs, "SHORTEST_RUN", 1)
    check_identity(Subject(example))


@pytest.mark.parametrize(
    ("name", "effects"),
    [
        ("effects that are t, logistic, Laplace and lognormal", "abcd"),
        ("vectors of effects with a Wishart precision", "u"),
        ("vectors of effects with sds and a correlation", "uv"),
        ("effects around a stored mean", "a"),
    ],
)
def test_effects_with_an_unknown_scale_are_placed_relative_to_it(name, effects):
    (example,) = (row for row in ROWS if row.name.endswith(name))
    found = Subject(example).updates[0].density.coordinates.effects
    assert {each.source.variable.name for each in found} == set(effects)


def test_paths_through_a_normal_posterior_keep_their_energy_in_any_dimension():
    """Plain leapfrog would be tuned to lose one in seven."""
    text = "model { for (i in 1:2000) { x[i] ~ dnorm(0, 1); y[i] ~ dnorm(x[i], 1) } }"
    model = bugspy.Model(text, {"y": np.linspace(-2, 2, 2000)}, samplers="classic")
    model.use_sampler("x", "Hamiltonian")
    x = model.sample(burnin=500, draws=200, seed=1, monitor=["x"])["x"] - np.linspace(-1, 1, 2000)
    assert x.var() == pytest.approx(0.5, rel=0.01)
    assert np.any(np.diff(x, axis=1), axis=2).mean() > 0.9


def test_the_metric_recovers_a_covariance_from_draws_that_cover_it_badly():
    rng = np.random.default_rng(2)
    sds = np.array([1e-4, 1.0, 1e5])
    covariance = np.array([[1, 0.99, 0.9], [0.99, 1, 0.9], [0.9, 0.9, 1]]) * np.outer(sds, sds)
    draws = np.cumsum(rng.normal(size=(2, 30, 3)), axis=1) * sds * 0.1
    metric, memory, vector, out = Metric(3), Memory(), Buffer(3), Buffer(3)
    metric.learn([memory], draws, -draws @ np.linalg.inv(covariance))

    program = Program({"stretch": lambda: metric.stretch(out, vector, metric.variances)})
    learned = []
    for unit in np.eye(3):
        memory[vector][:] = unit * memory[metric.scales]
        program.call("stretch", memory)
        learned.append(memory[out] * memory[metric.scales])
    # Directions within a factor of 1.6 of the rest are left unstretched.
    ratios = np.linalg.eigvals(np.linalg.solve(covariance, learned))
    assert ((ratios > 1 / 1.61) & (ratios < 1.61)).all()


@pytest.mark.parametrize("log_rate", [-5, -35, -200])
def test_the_gradient_of_a_truncated_count_stays_finite_at_a_tiny_rate(log_rate):
    # P(y = 2 | y >= 1) is rate / 2 to first order, so the slope in its log is 1.
    text = "model { a ~ dflat(); b ~ dflat(); y ~ dpois(exp(a + b)) T(1, ) }"
    graph = bugspy.Model(text, {"y": 2}).structure
    density, memory = Hamiltonian(graph, smooth_cells(graph)).density, Memory()
    memory.attach(STATE, np.full(graph.layout.size, log_rate / 2))
    program = Program({"read": density.coordinates.read_state, "evaluate": density.evaluate})
    program.call("read", memory)
    program.call("evaluate", memory)

    assert memory[density.gradient][:2] == pytest.approx(1, abs=0.01)

"""The second parameter of a likelihood: a precision, a shape, or the probability that a site is occupied."""

import numpy as np
from hunt import priors
from hunt.parts import Part, State, declared, pick
from scipy.special import expit

ABSENT = Part("", "", [], [State(1, {}, {}, {})], 0.0)


def known(value, omega):
    return Part("known second parameter", f"{value:.17g}", [], [State(1, {}, {}, {}, omega)], omega)


def bounded(omega):
    """A precision whose standard deviation is at most five times the true one."""
    chosen = {"sigma": priors.positive_uniform(float(f"{5 * np.exp(-omega / 2):.2g}"))}
    return Part("bounded sigma", "pow(sigma, -2)", declared(chosen), [State(1, {}, chosen, {"sigma": -2})], omega)


def switched(name, expression, lines, chosen, off, on, truth, data, offset=0.0):
    """A part whose columns are `on` if h is 1, and otherwise `off` with this offset."""
    states = [State(0.5, {"h": 0}, chosen, off, offset), State(0.5, {"h": 1}, chosen, on)]
    return Part(name, expression, [*lines, "h ~ dbern(0.5)", *declared(chosen)], states, truth, data)


def dispersion(rng, n, kind, value, room):
    """A precision or shape near this value, with at most `room` unknowns that reach the data at once."""
    omega, batch = np.log(value), np.arange(n) // 2 % 2
    if room < 1 or rng.random() < 0.1:
        return known(value, omega)
    if kind == "shape":
        name, prior, power, spelled = "shape", pick(rng, priors.SHAPES), 1, "{}"
    elif rng.random() < 0.5:
        name, prior, power, spelled = "tau", pick(rng, priors.PRECISIONS), 1, "{}"
    else:
        name, prior, power, spelled = "sigma", pick(rng, priors.STANDARD_DEVIATIONS), -2, "pow({}, -2)"
    one, plain = {name: prior}, spelled.format(name)
    change = min(pick(rng, (0, 3, 5, 8)) / n**0.5, 2) * (2 if kind == "precision" else 0.5)
    spelling = pick(rng, ["none"] * 6 + ["ifelse"] + ["index", "ratio"] * (room > 1))
    label = f"switch on {name} by {spelling}"
    if spelling == "ifelse":
        expression = f"ifelse(h, {plain}, {value:g})"
        return switched(label, expression, [], one, {}, {name: power}, omega + change / 2, {}, omega)
    truth, data = omega + change * batch, {"batch": batch}
    if spelling == "index":
        first, second = f"{name}[1]", f"{name}[2]"
        expression, on = (
            spelled.format(f"{name}[1 + h * batch[i]]"),
            {first: power * (1 - batch), second: power * batch},
        )
        return switched(label, expression, [], {first: prior, second: prior}, {first: power}, on, truth, data)
    if spelling == "ratio":
        lines, chosen = (
            [f"scaled[i] <- {plain} * pow(factor, h * batch[i])"],
            one | {"factor": pick(rng, priors.RATIOS)},
        )
        return switched(label, "scaled[i]", lines, chosen, {name: power}, {name: power, "factor": batch}, truth, data)
    return Part(name, plain, declared(one), [State(1, {}, one, {name: power})], omega)


def occupancy(rng, room):
    omega = pick(rng, (-0.5, 0.5, 1.5, 3))
    if room < 1:
        return known(expit(omega), omega)
    if rng.random() < 0.3:
        chosen = {"c": pick(rng, priors.INTERCEPTS)}
        lines = ["logit(psi) <- c", *declared(chosen)]
        return Part("logit(psi)", "psi", lines, [State(1, {}, chosen, {"c": 1})], omega)
    chosen = {"psi": pick(rng, priors.PROBABILITIES)}
    if rng.random() < 0.3:
        return switched("switch on psi", "1 - h * (1 - psi)", [], chosen, {}, {"psi": 1}, omega, {}, np.inf)
    return Part("psi", "psi", declared(chosen), [State(1, {}, chosen, {"psi": 1})], omega)

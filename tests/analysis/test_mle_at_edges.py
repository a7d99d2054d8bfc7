"""Maxima at the edge of the values that the data allow."""

import numpy as np
import pytest
from scipy import optimize

import bugspy

Y = np.array([1.2, 3.1, 2.2, 4.7, 0.4])


def maximum(statement, priors, **data):
    found = bugspy.Model(f"model {{ for (i in 1:5) {{ {statement} }}; {priors} }}", {"y": Y} | data).mle()
    assert found.converged and len(found.peaks) == 1
    return found


@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
@pytest.mark.parametrize("prior", ["dunif(0, 1.0E6)", "dgamma(0.001, 0.001)", "dnorm(0, 1.0E-6)"])
def test_the_limit_of_a_uniform_is_the_largest_value(prior, scale):
    found = maximum("y[i] ~ dunif(0, top)", f"top ~ {prior}", y=scale * Y)
    assert found["top"].value == pytest.approx(4.7 * scale) and np.isnan(found["top"].se)
    assert found.log_density == pytest.approx(-5 * np.log(4.7 * scale), abs=1e-5)


def test_a_parameter_beside_one_at_an_edge_keeps_its_error():
    found = maximum("y[i] ~ dexp(rate) T(start, )", "start ~ dunif(0, 10); rate ~ dgamma(1, 1)")
    rate = 1 / (Y - 0.4).mean()
    assert (found["start"].value, found["rate"].value) == pytest.approx((0.4, rate), rel=1e-5)
    assert found["rate"].se == pytest.approx(rate / np.sqrt(5), rel=1e-3)


def test_the_scale_of_a_pareto_is_the_least_value():
    found = maximum("y[i] ~ dpar(shape, least)", "least ~ dunif(0, 10); shape ~ dgamma(1, 1)")
    assert (found["least"].value, found["shape"].value) == pytest.approx((0.4, 1 / np.log(Y / 0.4).mean()), rel=1e-5)


def test_uniform_errors_give_the_minimax_line():
    x, priors = np.array([1.0, 2, 3, 5, 0]), "a ~ dnorm(0, 0.01); b ~ dnorm(0, 0.01); h ~ dunif(0, 50)"
    found = maximum("y[i] ~ dunif(a + b * x[i] - h, a + b * x[i] + h)", priors, x=x)
    design = np.c_[np.ones(5), x]
    best = optimize.linprog([0, 0, 1], np.c_[np.r_[design, -design], -np.ones(10)], np.r_[Y, -Y], bounds=(None, None))
    assert found["h"].value == pytest.approx(best.x[2], rel=1e-6)


def test_a_risk_stops_at_one():
    x, y = np.arange(5.0), np.array([2, 5, 8, 10, 10])
    found = maximum("y[i] ~ dbin(exp(a + b * x[i]), 10)", "a ~ dnorm(-2, 1); b ~ dnorm(0, 1)", x=x, y=y)
    slope = optimize.brentq(lambda b: ((x - 4) * (y - (10 - y) / np.expm1(b * (4 - x) + (x == 4)))).sum(), 0.01, 2)
    assert (found["a"].value, found["b"].value) == pytest.approx((-4 * slope, slope), rel=1e-4)

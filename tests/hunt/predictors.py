"""Linear predictors, most of them with a switch, in the spellings that users write."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from hunt import priors
from hunt.parts import Part, State, declared, pick
from scipy import special

# In standard errors. Under a vague prior, an effect of about four leaves its inclusion undecided.
EFFECTS = (0, 0, 2, 3, 3.5, 4, 4.5, 5, 6, 12)
COVARIATES = {
    "standard": lambda rng, n: rng.normal(size=n).round(2),
    "binary": lambda rng, n: rng.permutation(np.arange(n) % 2).astype(float),
    "ages": lambda rng, n: rng.normal(50, 12, n).round(),
    "years": lambda rng, n: 1990.0 + rng.permutation(n) % 30,
    "thousands": lambda rng, n: rng.lognormal(8, 0.5, n).round(),
    "thousandths": lambda rng, n: rng.uniform(0, 0.005, n).round(5),
}


@dataclass(frozen=True)
class Setting:
    """What a predictor needs to know of the likelihood."""

    rng: np.random.Generator
    n: int
    link: str
    baseline: float
    noise: float

    def effect(self, x):
        """A centred effect of x, of a random size that stops short of overflow."""
        size = min(pick(self.rng, EFFECTS) / self.n**0.5, 2) * self.noise
        return pick(self.rng, (-1, 1, 1)) * size * (x - x.mean()) / x.std()

    def covariates(self, count):
        """Their kinds, the data, and a true predictor. The second may be nearly a copy of the first."""
        kinds = [pick(self.rng, ["standard", "standard", "binary", *COVARIATES]) for _ in range(count)]
        x = np.column_stack([COVARIATES[kind](self.rng, self.n) for kind in kinds])
        truth = sum(self.effect(column) for column in x.T) / count**0.25
        if count > 1 and self.rng.random() < 0.2:
            kinds[1], x[:, 1] = "collinear", x[:, 0] + 0.2 * x[:, 0].std() * self.rng.normal(size=self.n).round(2)
        return " and ".join(kinds), {"X": x}, self.baseline + truth

    def coefficients(self, slopes):
        return {"a": pick(self.rng, priors.INTERCEPTS)} | dict.fromkeys(slopes, pick(self.rng, priors.SLOPES))

    def level_prior(self):
        """A prior for the level of a group, and whether it is on the scale of the link."""
        unlinked = {"log": priors.RATES, "logit": priors.PROBABILITIES}.get(self.link)
        if unlinked and self.rng.random() < 0.7:
            return pick(self.rng, unlinked), False
        return pick(self.rng, priors.INTERCEPTS), True


def inclusion(rng, names):
    """The prior of some indicators: its argument, its lines, and each state's probability, values and priors."""
    states = [dict(zip(names, values, strict=True)) for values in product((0, 1), repeat=len(names))]
    counts = [(values, sum(values.values()), len(names) - sum(values.values())) for values in states]
    if rng.random() < 0.7:
        p = pick(rng, (0.5, 0.5, 0.2, 0.9))
        return p, [], [(p**on * (1 - p) ** off, values, {}) for values, on, off in counts]
    a, b = pick(rng, ((1, 1), (2, 8), (0.5, 0.5)))
    states = [
        (special.beta(a + on, b + off) / special.beta(a, b), values, {"share": priors.beta(a + on, b + off)})
        for values, on, off in counts
    ]
    return "share", [f"share ~ dbeta({a}, {b})"], states


def regression(setting):
    count = pick(setting.rng, (1, 1, 2))
    kinds, data, truth = setting.covariates(count)
    columns = {f"b{j}": f"X{j}" for j in range(1, count + 1)}
    chosen = setting.coefficients(columns)
    expression = "a" + "".join(f" + b{j} * X[i, {j}]" for j in range(1, count + 1))
    states = [State(1, {}, chosen, {"a": 1} | columns)]
    return Part(f"no switch, {kinds}", expression, declared(chosen), states, truth, data)


INDICATOR_SPELLINGS = {
    "product": "g[{0}] * b[{0}] * X[i, {0}]",
    "ifelse": "ifelse(g[{0}] == 1, b[{0}] * X[i, {0}], 0)",
    "step": "step(g[{0}] - 0.5) * X[i, {0}] * b[{0}]",
    "equals": "(1 - equals(g[{0}], 0)) * b[{0}] * X[i, {0}]",
    "inprod": None,
}


def indicators(setting):
    rng = setting.rng
    count, spelling = pick(rng, (1, 1, 2, 2, 3)), pick(rng, ["product", "inprod", *INDICATOR_SPELLINGS])
    terms = range(1, count + 1)
    kinds, data, truth = setting.covariates(count)
    chosen = setting.coefficients(f"b[{j}]" for j in terms)
    p, lines, included = inclusion(rng, [f"g[{j}]" for j in terms])
    body = f"g[j] ~ dbern({p}); b[j] ~ {chosen['b[1]'].text}"
    if spelling == "inprod":
        expression, body = "a + inprod(effect[], X[i, ])", body + "; effect[j] <- g[j] * b[j]"
    else:
        expression = " + ".join(["a", *map(INDICATOR_SPELLINGS[spelling].format, terms)])
    lines += [f"a ~ {chosen['a'].text}", f"for (j in 1:{count}) {{ {body} }}"]
    states = [
        State(probability, g, chosen | share, {"a": 1} | {f"b[{j}]": f"X{j}" for j in terms if g[f"g[{j}]"]})
        for probability, g, share in included
    ]
    return Part(f"{count} indicators by {spelling}, {kinds}", expression, lines, states, truth, data)


def shared_indicator(setting):
    kinds, data, truth = setting.covariates(2)
    chosen = setting.coefficients(["b1", "b2"])
    p, lines, included = inclusion(setting.rng, ["g"])
    states = [
        State(probability, g, chosen | share, {"a": 1} | ({"b1": "X1", "b2": "X2"} if g["g"] else {}))
        for probability, g, share in included
    ]
    lines += [f"g ~ dbern({p})", *declared(chosen)]
    expression = "a + g * (b1 * X[i, 1] + b2 * X[i, 2])"
    return Part(f"one indicator for two, {kinds}", expression, lines, states, truth, data)


def spike_and_slab(setting):
    rng = setting.rng
    count = pick(rng, (1, 2))
    terms = range(1, count + 1)
    kinds, data, truth = setting.covariates(count)
    precisions = spike, slab = pick(rng, (100, 1e4, 1e6)), pick(rng, (1, 0.01, 1e-4))
    precision = pick(rng, (f"ifelse(g[j], {slab:g}, {spike:g})", f"g[j] * {slab:g} + (1 - g[j]) * {spike:g}"))
    chosen = setting.coefficients([])
    p, lines, included = inclusion(rng, [f"g[{j}]" for j in terms])
    lines += [*declared(chosen), f"for (j in 1:{count}) {{ g[j] ~ dbern({p}); b[j] ~ dnorm(0, {precision}) }}"]
    columns = {"a": 1} | {f"b[{j}]": f"X{j}" for j in terms}
    states = []
    for probability, g, share in included:
        slopes = {f"b[{j}]": priors.normal(precisions[g[f"g[{j}]"]]) for j in terms}
        states.append(State(probability, g, chosen | share | slopes, columns))
    return Part(f"{count} spikes and slabs, {kinds}", "a + inprod(b[], X[i, ])", lines, states, truth, data)


def model_index(setting):
    rng = setting.rng
    count, spelling = pick(rng, (2, 3)), pick(rng, ("equals", "nested", "slope[m]", "eta[i, m]"))
    models = range(1, count + 1)
    kinds, data, truth = setting.covariates(count if spelling == "slope[m]" else count - 1)
    chosen, lines = setting.coefficients(f"b{m}" for m in models[1:]), []
    if spelling == "equals":
        expression = "a" + "".join(f" + equals(m, {m}) * b{m} * X[i, {m - 1}]" for m in models[1:])
        columns = [{"a": 1}] + [{"a": 1, f"b{m}": f"X{m - 1}"} for m in models[1:]]
    elif spelling == "nested":
        expression = "a" + "".join(f" + step(m - {m}) * b{m} * X[i, {m - 1}]" for m in models[1:])
        columns = [{"a": 1} | {f"b{j}": f"X{j - 1}" for j in models[1:m]} for m in models]
    elif spelling == "slope[m]":
        expression, chosen = "a + slope[m] * X[i, m]", setting.coefficients(f"slope[{m}]" for m in models)
        columns = [{"a": 1, f"slope[{m}]": f"X{m}"} for m in models]
    else:
        expression, intercept = "eta[i, m]", chosen.pop("a")
        chosen |= {f"a{m}": intercept for m in models}
        lines = ["eta[i, 1] <- a1"] + [f"eta[i, {m}] <- a{m} + b{m} * X[i, {m - 1}]" for m in models[1:]]
        columns = [{"a1": 1}] + [{f"a{m}": 1, f"b{m}": f"X{m - 1}"} for m in models[1:]]
    weights = np.array(pick(rng, ([1, 1, 1], [7, 2, 1]))[:count])
    data["odds"] = weights / weights.sum()
    states = [State(data["odds"][m - 1], {"m": m}, chosen, columns[m - 1]) for m in models]
    lines += ["m ~ dcat(odds[])", *declared(chosen)]
    return Part(f"{count} models by {spelling}, {kinds}", expression, lines, states, truth, data)


def two_groups(setting):
    """Do two groups share one level?"""
    rng, group = setting.rng, np.arange(setting.n) % 2
    prior, linked = setting.level_prior()
    chosen, apart = {"level[1]": prior, "level[2]": prior}, {"level[1]": 1 - group, "level[2]": group}
    spellings = {
        "index": "level[1 + g * group[i]]",
        "ifelse": "ifelse(g * group[i] > 0, level[2], level[1])",
        "weights": "(1 - g * group[i]) * level[1] + g * group[i] * level[2]",
    }
    spelling = pick(rng, list(spellings))
    if setting.link == "log" and not linked and rng.random() < 0.5:
        spelling, spellings["ratio"] = "ratio", "level[1] * pow(ratio, g * group[i])"
        chosen, apart = {"level[1]": prior, "ratio": pick(rng, priors.RATIOS)}, {"level[1]": 1, "ratio": group}
    p, lines, included = inclusion(rng, ["g"])
    states = [State(weight, g, chosen | share, apart if g["g"] else {"level[1]": 1}) for weight, g, share in included]
    lines += [f"g ~ dbern({p})", *declared(chosen)]
    truth = setting.baseline + setting.effect(group)
    return Part(f"two groups by {spelling}", spellings[spelling], lines, states, truth, {"group": group}, linked)


def change_point(setting):
    """The level changes after one of a few periods. If that is the last, the second level reaches no data."""
    rng, periods = setting.rng, min(setting.n, pick(setting.rng, (5, 8, 12)))
    time = 1 + np.arange(setting.n) * periods // setting.n
    candidates = range(1, periods + pick(rng, (0, 1)))
    prior, linked = setting.level_prior()
    jump, continuous = linked and rng.random() < 0.5, rng.random() < 0.3
    chosen = setting.coefficients(["jump"]) if jump else {"level[1]": prior, "level[2]": prior}
    after = "step(time[i] - k)" if continuous else pick(rng, ("step(time[i] - k - 0.5)", "(time[i] > k)"))
    states = []
    for k in candidates:
        columns = {"a": 1, "jump": time > k} if jump else {"level[1]": time <= k, "level[2]": time > k}
        columns = {name: column for name, column in columns.items() if np.any(column)}
        values, position = ({}, {"k": priors.uniform(k, k + 1)}) if continuous else ({"k": k}, {})
        states.append(State(1 / len(candidates), values, chosen | position, columns))
    data = {"time": time} | ({} if continuous else {"odds": np.full(len(candidates), 1 / len(candidates))})
    lines = [f"k ~ dunif(1, {candidates.stop})" if continuous else "k ~ dcat(odds[])", *declared(chosen)]
    truth = setting.baseline + setting.effect(time > rng.integers(1, math.ceil(0.8 * periods)))
    name = f"{'continuous' if continuous else 'discrete'} change point{' or none' * (periods in candidates)}"
    return Part(name, f"a + jump * {after}" if jump else f"level[1 + {after}]", lines, states, truth, data, linked)


PREDICTORS = [
    *(regression, regression, indicators, indicators, indicators, model_index, model_index),
    *(shared_indicator, spike_and_slab, two_groups, change_point),
]

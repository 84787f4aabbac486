"""Which of the paper's assumptions A1 to A8 a scenario meets."""

from swaynet.network.schedules import Matching
from swaynet.primitives.wording import number
from swaynet.records.summary import Record
from swaynet.scenarios.impairments import Trait
from swaynet.scenarios.model import Model
from swaynet.scenarios.network_keys import keys_that
from swaynet.theory.mixing import cycle_of

Verdict = tuple[bool | None, str]  # None: it cannot be told
_TITLES = {
    "A1": "strongly convex loss",
    "A2": "smooth loss",
    "A3": "local sensitivity",
    "A4": "fixed mixing matrix",
    "A5": "bounded gradient noise",
    "A6": "bounded heterogeneity",
    "A7": "B-connected graphs",
    "A8": "all-agent influence",
}


def assumptions(model: Model, facts: Record) -> list[Record]:
    """Returns each assumption with whether it holds, and why. `facts` is what `check` has so far."""
    verdicts = _of_loss(model, facts) | _of_influence(model) | _of_network(model, facts)
    return [
        Record(name=name, title=title, holds=verdicts[name][0], reason=verdicts[name][1])
        for name, title in _TITLES.items()
    ]


def _of_loss(model: Model, facts: Record) -> dict[str, Verdict]:
    population = model.population
    if linear := population.linear_model():
        spread: Verdict = (True, f"ς² = {number(facts.varsigma2)}")
        if facts.stable_point is None:
            spread = (False, "there is no stable point")
        elif facts.varsigma2 is None:
            spread = (True, "the gradients are linear")
        curvature = linear.curvature
        return {
            "A1": (True, f"μ = {number(curvature)}") if curvature else (False, "there is no ridge"),
            "A2": (True, f"L = {number(max(curvature, 1))}"),
            "A5": (True, f"σ² = {number(facts.sigma2)}"),
            "A6": spread,
        }
    if not (rows := population.labelled_rows()):
        return dict.fromkeys(("A1", "A2", "A5", "A6"), (None, "no constant is known for this loss"))
    ridge = float(rows.ridge.min())
    unknown = (None, "no constant is worked out for the logistic loss")
    return {
        "A1": (True, f"μ = {number(ridge)}, the ridge") if ridge else (False, "a column has no ridge"),
        "A2": (False, "the logistic loss has no L that holds for every θ and shifted sample"),
        "A5": unknown,
        "A6": unknown,
    }


def _of_influence(model: Model) -> dict[str, Verdict]:
    kind = model.influence.kind
    if model.influence.memory:
        return dict.fromkeys(("A3", "A8"), (False, "with memory, populations also react to past decisions"))
    reason = f"the influence is {kind!r}"
    return {"A3": (kind == "local", reason), "A8": (kind == "all", reason)}


def _of_network(model: Model, facts: Record) -> dict[str, Verdict]:
    network = model.network
    causes = keys_that(Trait.DROPS_MESSAGES | Trait.COMES_AND_GOES, model)
    if model.faults_that(Trait.DROPS_MESSAGES | Trait.FALSIFIES):
        causes.append("faults")
    if model.agents.protocol:
        causes.append("a protocol")
    if model.agents.defence:
        causes.append("a defence")
    if isinstance(network.schedule, Matching):
        causes.append("a random matching")
    if causes:
        return dict.fromkeys(
            ("A4", "A7"), (False, f"with {' and '.join(causes)} the matrices are not known in advance")
        )
    if not facts.weights_are_balanced:
        return dict.fromkeys(("A4", "A7"), (False, "the weights' columns do not sum to 1"))
    if network.schedule is None:
        rate = f"ρ {rate_wording(facts, 'rho')}"
        return {"A4": (facts.rho > 0, rate), "A7": (facts.rho > 0, f"B = 1, {rate}")}
    joined: Verdict
    if cycle_of(network) is None:
        joined = (None, "the schedule takes too long to repeat to be worked through")
    elif facts.b is None:
        joined = (False, "the schedule's edges never join the graph")
    else:
        joined = (facts.rho_bar > 0, f"B = {facts.b:,}, ρ̄ {rate_wording(facts, 'rho_bar')}")
    return {"A4": (False, "the graph changes from slot to slot"), "A7": joined}


def rate_wording(facts: Record, name: str) -> str:
    """Returns a mixing rate after its sign: on a large graph it may be only a bound."""
    return f"{'=' if facts[f'{name}_is_exact'] else '≤'} {number(facts[name], 6)}"

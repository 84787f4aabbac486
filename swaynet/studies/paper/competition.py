"""The paper's section H: up to which sensitivities agents settle, if they cooperate and if they compete."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from swaynet.plots.style import COLOURS, axes, legend
from swaynet.scenarios.scenario import load
from swaynet.studies.paper.claims import Estimate, judged
from swaynet.studies.paper.experiment import ExperimentResult, Reproduction, panels
from swaynet.studies.paper.gaussian import AVERAGE
from swaynet.studies.thresholds import threshold

_COUNT = 9
_SPREADS = (0.0, 0.5, 1.0)
_RULES = {"cooperating": "dsgd-gd", "competing": "isolated"}
_INFLUENCES = ("equal", "aligned")
_CONDITIONS = {"cooperating": "√n·avg ε < 1", "competing": "√(Σε²) < 1"}


def competition(reproduction: Reproduction) -> ExperimentResult:
    data = pl.DataFrame(
        _measured(reproduction, influence, spread, agents)
        for influence in _INFLUENCES
        for agents in _RULES
        for spread in _SPREADS
    )

    def shares(**cell: object) -> Estimate:
        """Returns the least of these thresholds, as a share of what their condition allows."""
        least = (pl.col("threshold", "low", "high") / pl.col("condition")).min()
        return Estimate(*data.filter(**cell).select(least).row(0))

    def advantage(**cell: object) -> Estimate:
        """Returns the least threshold of cooperating over that of competing agents, at the widest spread."""
        rows = data.filter(spread=_SPREADS[-1], **cell)
        one, other = (rows.filter(agents=agents).min().row(0, named=True) for agents in _RULES)
        ratios = ("threshold", "threshold"), ("low", "high"), ("high", "low")
        return Estimate(*(one[above] / other[below] for above, below in ratios))

    least = "least threshold ÷ the condition's"
    claims = [
        *(
            judged(f"{agents.capitalize()} agents settle if {condition}", least, shares(agents=agents), 0.99)
            for agents, condition in _CONDITIONS.items()
        ),
        *(
            judged(
                f"Under {influence} influence, {agents} agents need their condition",
                "threshold ÷ the condition's, at a spread of 1",
                shares(agents=agents, influence=influence, spread=_SPREADS[-1]),
                0.99,
                1.01,
            )
            for agents, influence in zip(_RULES, _INFLUENCES, strict=True)
        ),
        judged(
            "At their worst influence, cooperating agents stand more",
            "their threshold ÷ the competing agents', at a spread of 1",
            advantage(),
            1.01,
        ),
    ]
    caption = "Agents settle below a point, which is bisected. The lines are the paper's two conditions."
    remarks = [
        "Every population reacts to a weighted sum of all decisions, as A8 allows. Under equal influence "
        "all weigh the same, and under aligned influence each weighs as much as its agent's sensitivity.",
        f"Under equal influence alone, the ratio of the two thresholds is {advantage(influence='equal')}.",
    ]
    return ExperimentResult(
        claims, [reproduction.picture("competition", _figure(data), caption, data)], remarks
    )


def _shape(spread: float) -> np.ndarray:
    """Returns the sensitivities, as multiples of their average."""
    return 1 + np.linspace(-spread, spread, _COUNT)


def _condition(agents: str, spread: float) -> float:
    """Returns the largest average sensitivity that the paper's condition allows."""
    return float(1 / (np.sqrt(_COUNT) if agents == "cooperating" else np.linalg.norm(_shape(spread))))


def _measured(reproduction: Reproduction, influence: str, spread: float, agents: str) -> dict[str, object]:
    row = _shape(spread if influence == "aligned" else 0.0)
    changes = {
        "steps": reproduction.steps(50_000),
        "agents.count": _COUNT,
        "agents.step_size": 0.02,
        "agents.algorithm": _RULES[agents],
        "network.topology": "complete",
        "population.sensitivity.spread": spread,
        "population.influence": {"matrix": np.tile(row / np.linalg.norm(row), (_COUNT, 1))},
    }
    workers = reproduction.workers
    found = threshold(
        load("all-influence").set(changes),
        AVERAGE,
        (0.2, 0.45),
        seeds=1,  # the noise cancels between the two runs that are compared
        workers=workers.count,
        cluster=workers.cluster,
    )
    cell = {
        "influence": influence,
        "agents": agents,
        "spread": spread,
        "condition": _condition(agents, spread),
    }
    return cell | {name: found[name] for name in ("threshold", "low", "high")}


def _figure(data: pl.DataFrame) -> Figure:
    figure, both = panels(2)
    spreads = np.linspace(0, _SPREADS[-1], 30)
    for ax, influence in zip(both, _INFLUENCES, strict=True):
        axes(ax, f"spread of the sensitivities, under {influence} influence", "average sensitivity")
        for (agents, condition), colour, marker in zip(_CONDITIONS.items(), COLOURS, "ox", strict=False):
            ax.plot(spreads, [_condition(agents, one) for one in spreads], color=colour, label=condition)
            points = data.filter(influence=influence, agents=agents).select("spread", "threshold")
            ax.plot(*points, marker, color=colour, markersize=9, fillstyle="none", label=agents)
        ax.set_ylim(0.26, 0.42)
        legend(ax)
    return figure

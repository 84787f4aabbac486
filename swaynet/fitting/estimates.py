"""A direction's delay and loss, and an agent's churn, as a scenario takes them."""

from typing import Any

import numpy as np

from swaynet.fitting.observations import Direction
from swaynet.primitives.structs import FloatRows, Floats
from swaynet.primitives.wording import rounded

_QUANTILES, _DIGITS = 200, 6
_CHANCE_OF_BURSTS, _CHANCE_OF_CHANGE = 0.01, 1e-4  # of saying so for a link that has none
_BLOCKS, _LEAST_IN_A_BLOCK = 20, 5
_SURE = 5  # standard errors


def delay_of(delays: Floats) -> float | dict[str, Any]:
    count = min(len(delays), _QUANTILES)
    quantiles = np.quantile(delays, (np.arange(count) + 0.5) / count, method="inverted_cdf")
    values = [rounded(value, _DIGITS) for value in quantiles]
    return values[0] if values[0] == values[-1] else {"kind": "empirical", "values": values}


def loss_of(lost: np.ndarray) -> float | dict[str, float]:
    """Bursts, if by Fisher's exact test a loss follows a loss more often than chance would have it."""
    from scipy.stats import hypergeom

    (stays_good, turns_bad), (turns_good, stays_bad) = np.bincount(
        2 * lost[:-1] + lost[1:], minlength=4
    ).reshape(2, 2)
    chance = hypergeom.sf(stays_bad - 1, len(lost) - 1, turns_good + stays_bad, turns_bad + stays_bad)
    if not (turns_bad and turns_good and chance < _CHANCE_OF_BURSTS):
        return rounded(lost.mean(), _DIGITS)
    means = {"mean_good": 1 + stays_good / turns_bad, "mean_bad": 1 + stays_bad / turns_good}
    return {name: rounded(mean, _DIGITS) for name, mean in means.items()}


def bandwidth_of(direction: Direction) -> float | None:
    """Returns the rate at which the delay grows with a message's size, if it does beyond doubt."""
    from scipy.stats import linregress

    bits, delays = direction.bits, direction.delays
    if len(bits) < _BLOCKS or np.isnan(bits).any() or not np.ptp(bits):
        return None
    line = linregress(bits, delays)
    return rounded(1 / line.slope, _DIGITS) if line.slope > _SURE * line.stderr else None


def what_changed(direction: Direction) -> list[str]:
    """Compares the log's two halves by blocks of rows, since one row depends on the last."""
    from scipy.special import stdtr

    changed = []
    for name, values, statistic in (
        ("delay", direction.delays, np.median),
        ("loss", direction.lost, np.mean),
    ):
        if len(values) >= _BLOCKS * _LEAST_IN_A_BLOCK:
            early, late = np.reshape([statistic(block) for block in np.array_split(values, _BLOCKS)], (2, -1))
            step = abs(late.mean() - early.mean())
            error = np.sqrt((early.var(ddof=1) + late.var(ddof=1)) / len(late))
            is_notable = step > 0.01 * abs(early.mean())
            if is_notable and (not error or 2 * stdtr(_BLOCKS - 2, -step / error) < _CHANCE_OF_CHANGE):
                changed.append(name)
    return changed


def clock_offset(forth: Floats, back: Floats) -> float | None:
    """How far the receiver's clock is ahead, if a delay is negative and both ways are alike at their best."""
    if not (len(forth) and len(back)) or min(forth.min(), back.min()) >= 0 or forth.min() + back.min() < 0:
        return None
    return float(forth.min() - back.min()) / 2


def spells_of(outages: FloatRows, span: tuple[float, float]) -> tuple[Floats, float, int]:
    """The lengths of the outages once those that overlap are merged, the time up, and how many have ended."""
    ends = np.maximum.accumulate(np.nan_to_num(outages[:, 1], nan=np.inf))
    is_first = np.append(True, outages[1:, 0] > ends[:-1])
    last_ends = ends[np.append(is_first[1:], True)]
    lengths = np.minimum(last_ends, span[1]) - outages[is_first, 0]
    return lengths, span[1] - span[0] - float(lengths.sum()), int(np.isfinite(last_ends).sum())


def churn_of(outages: FloatRows, span: tuple[float, float]) -> dict[str, float] | None:
    """The likeliest means of exponential spells, or None if it has no whole spell of each kind."""
    lengths, time_up, ended = spells_of(outages, span)
    if not (ended and time_up > 0 and lengths.sum() > 0):
        return None
    return {
        "mean_up": rounded(time_up / len(lengths), _DIGITS),
        "mean_down": rounded(lengths.sum() / ended, _DIGITS),
    }

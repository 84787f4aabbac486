"""The size past which a decision has diverged."""

from typing import Any

import numpy as np

DIVERGENCE = 1e12


def has_run_away(theta: np.ndarray) -> Any:
    """Whether a decision, or each of several, has a coordinate that is past it, or is no number."""
    return ~((theta.max(axis=-1) <= DIVERGENCE) & (theta.min(axis=-1) >= -DIVERGENCE))

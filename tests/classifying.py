"""What the tests of classifiers share."""

import re
from pathlib import Path

import numpy as np
import pytest

import swaynet as sw

FASHION = Path("/usr/share/datasets/fashion-mnist")
_NO_IMAGES = "Debian's dataset-fashion-mnist is not installed"
needs_fashion = pytest.mark.skipif(not FASHION.exists(), reason=_NO_IMAGES)


def pytorch():
    return pytest.importorskip("torch", reason="PyTorch, the extra `torch`, is not installed")


def skip_without_what_it_needs(code):
    if re.search(r"(import|from) torch", code):
        pytorch()
    if re.search(r'[" ]fashion[" ]', code) and not FASHION.exists():
        pytest.skip(_NO_IMAGES)


def blobs(count=240, features=5, classes=3, seed=0):
    """Rows around a centre for each class, and their labels."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % classes
    centres = 1.5 * np.random.default_rng(9).normal(size=(classes, features))
    return centres[labels] + rng.normal(size=(count, features)), labels


def classifier(changes=None):
    """Four agents on a ring, with a small network."""
    return sw.load(
        {
            "steps": 30,
            "population": {"kind": "classifier", "data": blobs(), "hidden": [6]},
            "agents": {"count": 4, "step_size": 0.1, "batch": 8},
        }
    ).set(changes or {})


def large(changes=None):
    """With 1,803 parameters, which is enough for all that is done for large decisions."""
    return classifier({"population.hidden": [200]}).set(changes or {})

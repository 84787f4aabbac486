"""The synthetic classification rows of LEAF (Caldas et al., 2019)."""

import numpy as np

from swaynet.primitives.draws import DATA, generator
from swaynet.primitives.structs import FloatRows, Floats


def leaf_rows(
    agents: int, rows: int, dimension: int, heterogeneity: float, seed: int
) -> tuple[FloatRows, Floats]:
    """Returns `rows` features and labels for each agent in turn, each from a distribution of its own."""
    shared = generator(seed, DATA)
    projection = shared.normal(size=(dimension + 1, 2))
    centre = shared.normal(shared.normal())
    deviations = np.arange(1, dimension + 1) ** -0.6
    features, labels = np.empty((agents, rows, dimension)), np.empty((agents, rows))
    for agent in range(agents):
        own = generator(seed, DATA, agent + 1)
        mean = own.normal(heterogeneity * own.normal(), size=dimension)
        model = projection * own.normal(centre, 0.1)
        features[agent] = own.normal(mean, deviations, size=(rows, dimension))
        scores = model[0] + features[agent] @ model[1:] + own.normal(0, 0.1, size=(rows, 2))
        labels[agent] = scores.argmax(axis=1)
    return features.reshape(-1, dimension), labels.ravel()

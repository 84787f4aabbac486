"""One offset for each node's clock, from the shortest delays in the two directions of each edge."""

from collections.abc import Mapping, Sequence

import numpy as np


def clock_offsets(names: Sequence[str], shortest: Mapping[tuple[str, str], float]) -> dict[str, float]:
    """Returns by how much each clock is ahead of the first one that it is joined to.

    They are the least squares under which both directions are alike at their best. All are 0 unless a message
    seems to arrive before it was sent.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import lsqr

    pairs = [(one, other) for one, other in shortest if one < other and (other, one) in shortest]
    if not pairs or min(shortest.values()) >= 0:
        return dict.fromkeys(names, 0.0)
    index = {name: place for place, name in enumerate(names)}
    ends = np.array([[index[one], index[other]] for one, other in pairs])
    ahead = np.array([(shortest[one, other] - shortest[other, one]) / 2 for one, other in pairs])
    rows = np.repeat(np.arange(len(pairs)), 2)
    differences = coo_array(
        (np.tile([-1.0, 1.0], len(pairs)), (rows, ends.ravel())), (len(pairs), len(names))
    )
    offsets = lsqr(differences, ahead, atol=0, btol=0, iter_lim=20 * len(names))[0]
    groups = connected_components(
        coo_array((np.ones(len(pairs)), tuple(ends.T)), (len(names),) * 2), directed=False
    )[1]
    firsts = np.unique(groups, return_index=True)[1]
    return dict(zip(names, (offsets - offsets[firsts[groups]]).round(9).tolist(), strict=True))

"""What the tests of lies share. The formulas here use NumPy alone, and no code of the engine."""

import networkx as nx
import numpy as np

import swaynet as sw

ATTACKS = [
    {"kind": "constant", "value": 30.0},
    {"kind": "scale", "factor": -3.0},
    {"kind": "noise", "deviation": 5.0},
    {"kind": "sign-flip", "strength": 2.0},
    {"kind": "little", "z": 1.5},
    {"kind": "dissensus", "strength": 1.2},
]


def lie(agents, attack="sign-flip", **keys):
    return {"kind": "lie", "agents": agents, "attack": attack, **keys}


def defences(liars):
    guarded = ({"kind": kind, "liars": liars} for kind in ("clip", "trim", "ios"))
    return [{"kind": "clip", "radius": 1.5}, {"kind": "median"}, *guarded]


def seven(seed=0, changes=None):
    """Seven unlike agents on a dense random graph, without noise."""
    rng = np.random.default_rng(seed)
    means, initial = rng.normal(5, 3, (2, 7, 3))
    return sw.load(
        {
            "seed": seed,
            "steps": 20,
            "population": {"mean": means, "variance": 0, "sensitivity": rng.uniform(0, 0.7, 7)},
            "agents": {"initial": initial, "step_size": 0.1},
            "network": {"topology": nx.gnm_random_graph(7, 17, seed=seed)},
        }
    ).set(changes or {})


def forged(attack, true, own, truths, weights, lying_weight):
    seen = np.vstack([own, truths])
    return {
        "constant": lambda: np.full(len(own), attack["value"]),
        "scale": lambda: attack["factor"] * true,
        "sign-flip": lambda: -attack["strength"] * seen.mean(axis=0),
        "little": lambda: seen.mean(axis=0) - attack["z"] * seen.std(axis=0),
        "dissensus": lambda: own - attack["strength"] * weights @ (truths - own) / lying_weight,
    }[attack["kind"]]()


def defended(defence, liars, differences, weights):
    count, lengths = len(weights), np.linalg.norm(differences, axis=1)
    if defence is None or not count:
        return weights @ differences
    if defence["kind"] == "median":
        return np.median(np.vstack([differences, 0 * differences[0]]), axis=0)
    if defence["kind"] == "trim":
        kept = np.sort(differences, axis=0)[liars : max(count - liars, 0)]
        return kept.sum(axis=0) / (len(kept) + 1)
    if defence["kind"] == "clip":
        radius = defence.get("radius") or (sorted(lengths)[::-1][2 * liars] if count > 2 * liars else 0)
        return (weights * np.minimum(1, radius / np.maximum(lengths, 1e-300))) @ differences
    left, own = list(range(count)), 1 - weights.sum()
    for _ in range(min(liars, count)):
        mean = weights[left] @ differences[left] / (own + weights[left].sum())
        left.pop(int(np.linalg.norm(differences[left] - mean, axis=1).argmax()))
    return weights[left] @ differences[left] / (own + weights[left].sum())

"""What the settings of a remedy do, for a reader who does not know their keys."""

from collections.abc import Iterator
from typing import Any

from swaynet.scenarios.impairments import Change

# By a key and its value or kind, or else by the key alone.
_DOES: dict[str | tuple[str, object], str] = {
    ("agents.on_missing", "reuse"): "mix with a silent neighbour's last value",
    ("agents.on_missing", "self"): "leave out a neighbour that has nothing new",
    ("agents.mode", "sync"): "wait for each other in rounds",
    ("agents.mode", "async"): "do not wait for each other",
    ("agents.max_staleness", None): "do not wait for each other",
    ("agents.timeout", None): "have no timeout",
    ("agents.defence", None): "trust all messages",
    ("agents.algorithm", "dsgd-gd"): "follow the plain rule",
    ("agents.algorithm", "lazy"): "send less often",
    (
        "agents.algorithm",
        "robust-tracking",
    ): "send running sums, so that a later message makes up for a lost one",
    (
        "agents.algorithm.quorum",
        None,
    ): "get a new model once all have answered, or the server's timeout has passed",
    ("agents.optimizer", None): "take plain SGD steps",
    ("agents.reuse_for", None): "keep an old value for ever",
    ("network.max_wait", None): "let a message wait for a busy link",
    ("network.retries", None): "send each message once",
    ("steps", None): "run for a fixed time",
    "agents.algorithm.quorum": "get a new model once {} of them have answered",
    "agents.reuse_for": "forget an old value after a time of {}",
    "agents.timeout": "give up a wait after a time of {}",
    "agents.defence": "distrust far-off messages, by the defence {}",
    "agents.step_size.clock": "let their steps shrink by a common clock",
    "agents.step_size.cosine": "run for longer",
    "agents.step_size": "take steps of another size",
    "agents.initial": "start nearer to each other",
    "network.max_wait": "skip a link that is busy",
    "network.retries": "send a lost message again",
    "steps": "run for longer",
    "until": "run for longer",
}


def what_it_does(change: Change) -> str:
    """Returns a sentence on a change, or nothing if it has no words for its keys."""
    meant = dict(change)
    if meant.get("steps", 0) is None:  # `until` then only takes its place
        meant.pop("until", None)
    if "agents.algorithm" in meant and meant.get("agents.on_missing") == "self":
        del meant["agents.on_missing"]  # which that rule needs, and is the default
    deeds = list(dict.fromkeys(deed for key, value in meant.items() for deed in _deeds(key, value)))
    return f"The agents then {', and '.join(deeds)}." if deeds else ""


def _deeds(key: str, value: Any) -> Iterator[str]:
    kind = value.get("kind") if isinstance(value, dict) else value
    names: list[Any] = [(key, kind)] if isinstance(kind, str | None) else []
    for name in names if value is None else [*names, key, key.rpartition(".")[0]]:
        if name in _DOES:
            yield _DOES[name].format(f"{kind:g}" if isinstance(kind, float) else kind)
            return

"""Takes the state out of a session, and puts it into a new one.

What follows from the scenario, its faults and the recorded changes is not saved, but made again. Of the rest,
a struct's counters and arrays are found by its fields. A Python object names its own in `saved`.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from swaynet.engine.control.session import Session
from swaynet.engine.schedulers.pending import Pending
from swaynet.network.traces import Traces
from swaynet.primitives.streams import Stream
from swaynet.primitives.structs import BoundKernel, Struct
from swaynet.primitives.ticks import NEVER
from swaynet.records.buffer import EventBuffer

State = dict[str, Any]
_DEEPEST = 4  # of the objects in a model


def can_be_saved(session: Session) -> bool:
    """Tells whether all its state is in arrays, and its code is known by a digest."""
    model = session.model
    return session.world.keeps_only_arrays and not model.agents.protocol and model.code_digest is not None


def size_of(session: Session) -> int:
    """Returns the bytes of its arrays."""
    return sum(getattr(getattr(owner, name), "nbytes", 0) for owner, name in _places(session).values())


def state_of(session: Session) -> State:
    """Returns it for a session between two calls of its scheduler. The arrays are not copies."""
    session.log.flush()
    return {
        "tick": session.world.now,
        "changes": session.script.changes,
        "log": session.log.extent,
        "pending": session.scheduler.pending()._asdict(),
        "values": {path: getattr(*place) for path, place in _places(session).items()},
    }


def restore(session: Session, state: State, parts: Iterator[bytes]) -> None:
    """Moves a session that has not begun to `state`. It must have planned the changes made before that."""
    _retrace(session, state["tick"], len(state["changes"]))
    for path, (owner, name) in _places(session).items():
        old, new = getattr(owner, name), state["values"][path]
        if isinstance(old, np.ndarray) and old.shape == new.shape:
            if old.tobytes() != new.tobytes():  # zeros that are never written take no memory
                old[...] = new
        elif isinstance(new, np.ndarray):
            setattr(owner, name, new.copy())
        else:
            setattr(owner, name, type(old)(new) if isinstance(old, list | dict | set | Counter) else new)
    session.world.follow_messages()
    session.log.go_on_from(state["log"], parts)
    session.scheduler.restore(Pending(**state["pending"]).completed(session.world))


def _retrace(session: Session, tick: int, changes: int) -> None:
    """Switches the faults and makes the changes up to `tick`, while no agent acts and nothing is logged."""
    world, faults, script = session.world, session.faults, session.script
    made = [planned.change for planned in list(script.planned)[:changes]]
    logs, world.log.logs_faults = world.log.logs_faults, False
    while True:
        change_tick = script.planned[0].tick if len(script.changes) < changes else NEVER
        if (now := min(faults.next_tick, change_tick)) > tick:
            break
        session.scheduler.move_to(now)
        if faults.next_tick == now:
            faults.apply_due()
        else:
            script.make_next_change()
    script.changes[:], world.log.logs_faults = made, logs


def _places(session: Session) -> dict[str, tuple[Any, str]]:
    """Returns where each value of the state is: in which object, and under which name."""
    world, codes = session.world, session.world.codes
    seen = {_identity(array) for array in _arrays_in(session.model, _DEEPEST)}
    roots = {"world": world, "churn": session.faults.churn, "rule": world.rule_state.table}
    roots |= {"optimizer": world.optimizer.table} if world.optimizer else {}
    places = {path: place for name, root in roots.items() for path, place in _fields(root, name, seen)}
    for name, code in codes.items():  # a user's object is part of the model, but may write to its arrays
        places |= _fields(code.users_struct, f"{name}.self", set())
    objects = {"script": session.script, "metrics": session.metrics, **codes, **session.measures.parts}
    objects |= {"lines": world.links.lines, "agent_rows": session.metrics.of_agents}
    return places | {
        f"{title}:{name}": (one, name) for title, one in objects.items() for name in getattr(one, "saved", ())
    }


def _fields(struct: object, path: str, seen: set[Any]) -> Iterator[tuple[str, tuple[Any, str]]]:
    if (
        not isinstance(struct, Struct)
        or isinstance(struct, EventBuffer | Stream | Traces)
        or id(struct) in seen
    ):
        return
    seen.add(id(struct))
    for name, field in struct._type.fields.items():
        value = getattr(struct, name)
        if isinstance(value, np.ndarray):
            is_new = not value.size or _identity(value) not in seen
            seen.add(_identity(value))
        else:
            is_new = field.assignable
            yield from _fields(
                value.struct if isinstance(value, BoundKernel) else value, f"{path}.{name}", seen
            )
        if is_new:
            yield f"{path}.{name}", (struct, name)


def _identity(array: np.ndarray) -> tuple[int, int]:
    return array.__array_interface__["data"][0], array.nbytes


def _arrays_in(value: object, depth: int) -> Iterator[np.ndarray]:
    if isinstance(value, np.ndarray):
        yield value
    elif depth and hasattr(value, "__dict__"):
        for member in vars(value).values():
            yield from _arrays_in(member, depth - 1)

"""Refuses a trace none of whose rows falls inside the run."""

import numpy as np

from swaynet.primitives.errors import InputError
from swaynet.primitives.ticks import TICKS_PER_UNIT, to_time
from swaynet.scenarios.estimates.loads import crowded_rates, message_size, update_rates
from swaynet.scenarios.faults import Setting
from swaynet.scenarios.faults.trace import TraceFault, refuse_if_late
from swaynet.scenarios.model import Model
from swaynet.scenarios.settings import Settings


def refuse_late_traces(settings: Settings, model: Model) -> None:
    """Refuses them, or only warns for a stored scenario or a single step, by which studies try runs."""
    for number, (section, fault) in enumerate(zip(settings.faults, model.faults, strict=True)):
        if not isinstance(section, TraceFault):
            continue
        ticks = fault.effects[Setting.TRACE].ticks if fault.spells is None else fault.spells[:, 0]
        first = int(ticks.min()) if len(ticks) else 0
        try:
            refuse_if_late(first, _latest_end(model), f"faults.{number}", "the run")
        except InputError as error:
            if section.file not in (settings.inputs or ()) and model.steps != 1:
                raise
            model.remarks.warnings.append(str(error))


def _latest_end(model: Model) -> float:
    """Returns the last tick. That of a run which ends by its steps is an estimate, with room to spare."""
    until = np.inf if model.until is None else model.until + 1
    if model.steps is None:
        return until
    network, wait = model.network, 0.0
    if model.agents.waits:
        sending = message_size(model) / crowded_rates(network).min(initial=np.inf)
        wait = network.mean_delays.max(initial=0) + sending + to_time(model.agents.timeout or 0)
    room = 10 if model.agents.waits or len(model.faults) > 1 else 1.5
    return float(min(until, room * TICKS_PER_UNIT * model.steps / update_rates(model, wait).min()))

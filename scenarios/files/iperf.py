"""What `iperf3 --json` prints, as a trace of bandwidth."""

import json

import numpy as np
import polars as pl

from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.wording import counted
from swaynet.scenarios.files.document import Document


def read_iperf(document: Document) -> tuple[Ints, dict[str, pl.Series], dict[str, Floats]]:
    """Returns a row for each interval, but for those that iperf3 was told to omit."""
    try:
        test = json.loads(document.text)
        if "error" in test and not test.get("intervals"):
            raise document.error(f"iperf3 failed: {test['error']}. Measure again.")
        sums = [one["sum"] for one in test["intervals"] if not one["sum"].get("omitted")]
        times, rates = np.array([[one["start"], one["bits_per_second"]] for one in sums], float).T
    except json.JSONDecodeError as error:
        raise document.error(
            "this is not whole JSON. Give all that one call of iperf3 prints.", error.lineno
        ) from None
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise document.error(
            "it has no intervals with their rates. Give all that iperf3 --json prints."
        ) from None
    if (protocol := test.get("start", {}).get("test_start", {}).get("protocol", "TCP")) != "TCP":
        document.warn(
            f"over {protocol} a sender's rates are what it offered, and not what arrived. Measure with TCP."
        )
    if omitted := len(test["intervals"]) - len(sums):
        document.note(f"left out {counted(omitted, 'interval')} that iperf3 marks as omitted.")
    return np.ones(len(times), np.int64), {}, {"time": times - times[0], "bandwidth": rates}

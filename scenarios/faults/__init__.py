"""[[faults]]: each kind is a file with its keys, and with what it does to which arcs or agents."""

from swaynet.scenarios.faults.base import Fault, FaultSection, Setting
from swaynet.scenarios.faults.crashes import Churn, Crash
from swaynet.scenarios.faults.cuts import Cut, Partition
from swaynet.scenarios.faults.degrade import Degrade
from swaynet.scenarios.faults.shift import Shift
from swaynet.scenarios.faults.slow import Slow

KINDS = (Cut, Partition, Crash, Churn, Degrade, Slow, Shift)
__all__ = ["KINDS", "Fault", "FaultSection", "Setting"]

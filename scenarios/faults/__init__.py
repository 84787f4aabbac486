"""[[faults]]: each kind is a file with its keys, what it does to which arcs or agents, and its title."""

from swaynet.scenarios.faults.absent import Absent
from swaynet.scenarios.faults.base import CHURNS, RATES, Fault, FaultImpairment, FaultSection, Setting
from swaynet.scenarios.faults.crashes import Churn, Crash
from swaynet.scenarios.faults.cuts import Cut, Partition
from swaynet.scenarios.faults.degrade import Degrade
from swaynet.scenarios.faults.lie import LieFault
from swaynet.scenarios.faults.shift import Shift
from swaynet.scenarios.faults.slow import Slow
from swaynet.scenarios.faults.trace import TraceFault

KINDS = (Cut, Partition, Crash, Churn, Degrade, Slow, Shift, LieFault, Absent, TraceFault)
__all__ = ["CHURNS", "KINDS", "RATES", "Fault", "FaultImpairment", "FaultSection", "Setting"]

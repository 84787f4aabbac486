"""Schedules: which arcs exist in which slot. One to a file."""

from swaynet.network.schedules.base import UNSCHEDULED, Schedule
from swaynet.network.schedules.cycle import Cycle
from swaynet.network.schedules.matching import Matching
from swaynet.network.schedules.one_peer import OnePeer

__all__ = ["UNSCHEDULED", "Cycle", "Matching", "OnePeer", "Schedule"]

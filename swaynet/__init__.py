"""swaynet simulates learning agents, and the populations that react to them, on an unreliable network.

>>> import swaynet as sw
>>> sw.run(sw.load("ring").set({"steps": 100})).summary.status
'finished'
"""

import os

import lazy_loader

from swaynet.primitives import threads as _threads  # noqa: F401 (it must see every fork)
from swaynet.primitives.release import VERSION

__version__ = VERSION

# A checkout without symbolic links has text files in their place, and the folders one level up.
if not os.path.isdir(os.path.join(__path__[0], "agents")):  # noqa: PTH112, PTH118
    __path__.append(os.path.dirname(__path__[0]))  # noqa: PTH120

# Every import of any part of swaynet runs this file, so the names in __init__.pyi are imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

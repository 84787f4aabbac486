"""What a rule can need of a scenario. scenarios/checks/needs.py finds out which needs it leaves unmet."""

from enum import Enum

_BIAS = "which biases it if their populations differ"


class Need(Enum):
    """A condition on a scenario, which a rule lists in `needs`, for a warning, or `requires`, for a refusal.

    Each has its `wish` in words, and what may happen `otherwise`.

    >>> Need.UNDIRECTED.wish
    'an undirected graph'
    """

    SAME_ROUND = (
        "both ends of an edge to use the same round",
        "a sum that it keeps can go wrong for good, and the agents then settle at a wrong point or diverge",
    )
    STEADY_EDGES = (
        "every edge in every round",
        "it can diverge however small the step size, if edges stay away for many rounds",
    )
    EVERY_MESSAGE = (
        "every message to be used",
        "a copy that it keeps can go wrong for good, and the run then ends far off",
    )
    SAME_MEMBERS = (
        "the same neighbours throughout",
        "it miscounts what it has handed over, and can settle at a wrong point",
    )
    LINKS_RETURN = (
        "every link to come back",
        "what it hands over there is gone, and it can settle at a wrong point or diverge",
    )
    TWO_WAY_SILENCE = (
        "any lasting silence to be in both directions",
        "only one end writes the other off, and it can settle at a wrong point",
    )
    SHORT_SILENCES = (
        "ordinary silences to be shorter than its forget_after",
        "it writes off neighbours that are still there, which can bias it",
    )
    STRONGLY_CONNECTED = (
        "a path from every agent to every other",
        "some agents never learn of others, so it misses the stable point if their populations differ",
    )
    BALANCED_WEIGHTS = "weights whose columns sum to 1", f"some agents can have more say, {_BIAS}"
    SYMMETRIC_WEIGHTS = "symmetric weights", "it can diverge however small the step size"
    EQUAL_SPEEDS = "equal speeds", f"faster agents have more say, {_BIAS}"
    EQUAL_STEP_SIZES = (
        "step sizes that fall alike",
        f"slower agents keep larger steps and have more say, {_BIAS}",
    )
    EQUAL_DEGREES = "equal degrees", f"some agents can have more say, {_BIAS}"
    LOCAL_INFLUENCE = (
        "each population to react to its own agent alone",
        "an agent measures only the effect of its own probe, so the agents miss the optimum",
    )
    SHORT_MEMORY = (
        "populations that settle within its hold",
        "it measures only a part of their reaction, and ends nearer to the stable point",
    )
    LOSS = "a population with a loss(self, theta, sample) or a batch_loss", "it has nothing to measure"
    UNDIRECTED = "an undirected graph", "it cannot pair its senders with its receivers"
    ASYNC = 'agents.mode = "async"', "a round would wait for messages that are never sent"

    def __init__(self, wish: str, otherwise: str) -> None:
        self.wish, self.otherwise = wish, otherwise

"""What a rule can need of the network. scenarios/needs.py finds out which a scenario leaves unmet."""

from enum import Enum


class Need(Enum):
    """What a rule lists in `needs`. Each value says what is needed, and what happens without it.

    >>> Need.UNDIRECTED.wish
    'an undirected graph'
    """

    SAME_ROUND = (
        "both ends of an edge to use the same round",
        "a sum that it keeps is wrong for good, and the agents can settle anywhere or diverge",
    )
    EVERY_MESSAGE = "every message to be used", "a copy that it keeps is wrong for good, and the run far off"
    LINKS_RETURN = (
        "every link to come back",
        "what it hands to that link is gone, and it ends at a wrong point",
    )
    TWO_WAY_SILENCE = (
        "a link that fails to fail both ways",
        "only one end writes the other off, which biases it",
    )
    STRONGLY_CONNECTED = "a path from every agent to every other", "it cannot reach the stable point"
    BALANCED_WEIGHTS = "weights whose columns sum to 1", "some agents have more say, which biases it"
    SYMMETRIC_WEIGHTS = "symmetric weights", "it need not reach the stable point"
    EQUAL_SPEEDS = "equal speeds", "faster agents have more say, which biases it"
    EQUAL_DEGREES = "equal degrees", "some agents have more say, which biases it"
    UNDIRECTED = "an undirected graph", "it cannot pair its senders with its receivers"
    ASYNC = 'agents.mode = "async"', "a round would wait for messages that are never sent"

    def __init__(self, wish: str, otherwise: str) -> None:
        self.wish, self.otherwise = wish, otherwise

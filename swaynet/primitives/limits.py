"""The stated limits. Input past them is refused before anything large is allocated."""

from swaynet.primitives.errors import InputError

MAX_AGENTS = 1_000_000
MAX_EDGES = 20_000_000
MAX_ROUTING = 200_000_000  # places times directions of cables
MAX_STATE = 100_000_000
MAX_STATE_BYTES = 4 * 1024**3
MAX_BYTES_UNDER_WAY = 1024**3
LARGE_VECTOR = 1000  # numbers. A longer one is stored once for each sending, and is kept out of JSON
MAX_TIME = 9e9
MAX_NUMBER = 1e30  # the theory multiplies several together, which must not overflow
MIN_RATE = 1e-300  # the inverse of a smaller one overflows
MAX_FILE_BYTES = 2 * 1024**3
MOST_AGENTS_FOLLOWED = 1000  # of more, a run keeps only the last scores
MAX_GRID_ROWS = 100_000
MAX_REPEATS = 10_000_000  # of one fault
MAX_SPELLS = 10_000_000_000  # of one churn
MAX_SWEEP_RUNS = 1_000_000


def refuse_above(limit: float, amount: float, key: str, unit: str, remedy: str) -> None:
    if amount > limit:
        raise InputError(f"{key}: {amount:,.0f} {unit} is above the limit of {limit:,.0f}. {remedy}")


MAX_TASK_ROWS = 100_000_000  # dealing them takes a few numbers for each

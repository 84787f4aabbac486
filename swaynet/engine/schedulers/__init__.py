"""The two engines, SimPy and compiled. A scheduler decides only when each step is taken."""

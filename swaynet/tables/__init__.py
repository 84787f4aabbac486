"""Tables from one run: its agents, links, faults and convergence, and the curves that theory expects."""

"""A message from its sending to its arrival: the graph, the schedule, and its fate, queue and delay."""

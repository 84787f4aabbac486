"""What Python does between the calls of a scheduler: faults, scripted changes, signals, and the end."""

"""Questions that take many runs: sweeps, thresholds, weak and strong points, fits, replays, the paper."""

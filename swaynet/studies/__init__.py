"""Many runs: sweeps, thresholds, replays and the paper's experiments."""

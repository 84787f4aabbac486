"""Making a run folder of the log of a real deployment."""

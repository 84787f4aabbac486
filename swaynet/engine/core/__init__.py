"""The state of a run, and the steps that change it. Both schedulers call these same steps."""

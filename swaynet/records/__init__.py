"""The event log, metrics and run folders."""

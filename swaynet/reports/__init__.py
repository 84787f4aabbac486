"""The sections of each kind of report."""

"""From a stored run to findings, plots and pages."""

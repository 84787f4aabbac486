"""What can be said of a run. Each finder looks at the evidence, and gives findings or None."""

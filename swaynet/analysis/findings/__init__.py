"""What can be said of a run. Each finder looks at the evidence, and gives a finding or None."""

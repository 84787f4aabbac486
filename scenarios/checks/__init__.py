"""What can be said of a model before it runs: its loads, its deliveries, and the needs that it denies."""

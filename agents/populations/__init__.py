"""The populations that react to what agents deploy."""

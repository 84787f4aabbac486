"""What can be worked out before a run: its size, the load on its links, and which messages arrive."""

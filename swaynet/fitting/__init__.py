"""`fit`: from measurements of a network to the lines of a scenario."""

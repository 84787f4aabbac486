"""`sw.Simulation`: what a script can read, change and wait for."""

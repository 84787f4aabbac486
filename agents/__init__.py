"""An agent's life, inbox, update rule and population."""

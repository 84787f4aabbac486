"""An agent's life, mailbox, update rule and population."""

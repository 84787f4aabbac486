"""The swaynet command: parse arguments, call the API, print."""

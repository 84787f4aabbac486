"""Checks of a built model: keys that conflict, needs that go unmet, and departures from lock-step."""

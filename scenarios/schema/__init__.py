"""The keys of a scenario, section by section. docs/scenarios.md describes each."""

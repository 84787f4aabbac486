"""The schema, presets and users' files, and the model that they describe."""

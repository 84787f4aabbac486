"""From checked settings and input files to the model."""

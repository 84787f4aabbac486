"""What the populations with labelled rows share: their keys, and how rows are read and dealt out."""

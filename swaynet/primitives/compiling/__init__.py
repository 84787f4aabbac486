"""The short route through Numba, its cache on the disk, and the types of a struct's fields."""

"""The full route through Numba, which compiles any rule or population that lacks the mark `short_route`."""

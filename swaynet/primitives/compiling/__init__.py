"""All that uses Numba's internals. The rest of swaynet sees only `jit`, `Struct`, `Row` and `Stream`."""

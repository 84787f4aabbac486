import copy
import gc
import weakref
from typing import Annotated

import numpy as np
import pytest

from swaynet.primitives.draws import SAMPLE, generator
from swaynet.primitives.jit import bind
from swaynet.primitives.streams import Stream, keyed_rng
from swaynet.primitives.structs import (
    BoundKernel,
    Counter,
    FloatRows,
    Floats,
    IntHook,
    Ints,
    Pack,
    Register,
    Struct,
    grown,
    struct_of,
)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """The cache is keyed on swaynet's sources, and these kernels are not among them."""
    monkeypatch.setenv("SWAYNET_CACHE", str(tmp_path))


class Inner(Struct):
    rows: FloatRows


class Outer(Struct):
    factor: float
    calls: Counter
    total: Register
    inner: Inner
    counts: Annotated[Ints, Pack("entry")]
    sizes: Annotated[Floats, Pack("entry")]
    bonus: IntHook


def make():
    return Outer(factor=2.0, inner=Inner(rows=[[1, 2], [3, 4]]), counts=[1, 2], sizes=[0.5, 1.5])


def add_row(outer, row):
    outer.calls += 1
    for k in range(outer.inner.rows.shape[1]):
        outer.total += outer.factor * outer.inner.rows[row, k]
    outer.counts[row] += outer.bonus(row) if outer.bonus else 0
    outer.sizes[row] *= 2
    return len(outer.counts)


def ten_times(outer, row):
    return 10 * (row + 1)


def test_python_and_kernels_share_the_fields():
    outer = make()
    call = bind(add_row, outer, 0)
    assert (call(1), outer.calls, outer.total) == (2, 1, 14.0)
    outer.factor, outer.inner.rows = 1.0, np.arange(9).reshape(3, 3)[:, ::-1]
    outer.counts, outer.bonus = grown(outer.counts, 3), BoundKernel(ten_times, outer)
    assert (call(2), outer.cell("calls")[0], outer.total) == (3, 2, 35.0)
    assert (outer.counts.tolist(), outer.sizes.tolist()) == ([1, 2, 30], [0.5, 3.0, 0.0])


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: Outer(factor=1.0),
        lambda: Inner(rows=[[1]], other=2),
        lambda: Inner(rows=[1, 2]),
        lambda: setattr(make(), "inner", make()),
        lambda: copy.deepcopy(make()),
        lambda: setattr(struct_of("Narrow", {"rows": np.zeros((2, 1))}, False), "rows", np.zeros((2, 2))),
    ],
)
def test_what_would_be_a_wild_pointer_is_refused(mistake):
    with pytest.raises((TypeError, AttributeError)):
        mistake()


def test_a_kernel_cannot_assign_a_constant():
    def assign(outer):
        outer.factor = 1.0

    with pytest.raises(Exception, match="constant during a run"):
        bind(assign, make())


def test_a_struct_lives_as_long_as_its_bound_kernel_and_no_longer():
    outer = make()
    outer.bonus = BoundKernel(ten_times, outer)
    call, alive = bind(add_row, outer, 0), weakref.ref(outer)
    gc.collect()  # what compiling has left behind, if this is the first use
    gc.disable()
    try:
        del outer
        assert call(0) == 2 and alive() is not None
        del call
        assert alive() is None
    finally:
        gc.enable()


def test_a_stream_draws_what_the_keyed_generator_does():
    stream = Stream.of(7, SAMPLE)
    for owner, counter in ((0, 0), (3, 9), (3, 9)):
        stream.is_set = 0
        draws = [keyed_rng(stream, owner, counter).integers(100, dtype=np.int32) for _ in range(3)]
        assert draws == generator(7, SAMPLE, owner, counter).integers(100, size=3, dtype=np.int32).tolist()

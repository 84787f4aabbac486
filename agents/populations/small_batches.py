"""The gradient of dense layers on a few rows, compiled. There BLAS spends its time on copying weights."""

import math

from swaynet.primitives.jit import on_arrays, outlined_kernel, reorders_sums
from swaynet.primitives.structs import FloatRows, Floats, Ints

MOST_ROWS = 12  # with more, BLAS is the faster for wide layers


@on_arrays
def dense_gradient(
    theta: Floats, widths: Ints, labels: Ints, values: Floats, errors: Floats, out: Floats
) -> None:
    """Writes that of the mean cross entropy into `out`.

    `values` and `errors` have room for each layer's rows in turn, and `values` begins with the inputs.
    """
    rows, last, weights, units = len(labels), len(widths) - 2, 0, 0  # where a layer begins
    for layer in range(last + 1):
        narrow, wide = widths[layer], widths[layer + 1]
        biases, above = weights + wide * narrow, units + rows * narrow
        outputs = _table(values, above, rows, wide)
        _dot_rows(_table(values, units, rows, narrow), _table(theta, weights, wide, narrow), outputs)
        for row in range(rows):
            for unit in range(wide):
                value = outputs[row, unit] + theta[biases + unit]
                outputs[row, unit] = 0 if value < 0 and layer < last else value
        weights, units = biases + wide, above
    _softmax_errors(_table(values, units, rows, widths[-1]), labels, _table(errors, units, rows, widths[-1]))
    for layer in range(last, -1, -1):
        narrow, wide = widths[layer], widths[layer + 1]
        own, biases = _table(errors, units, rows, wide), weights - wide
        weights, units = biases - wide * narrow, units - rows * narrow
        _mix_rows(own.T, _table(values, units, rows, narrow), _table(out, weights, wide, narrow))
        for unit in range(wide):
            out[biases + unit] = own[:, unit].sum()
        if layer:
            _mix_rows(own, _table(theta, weights, wide, narrow), _table(errors, units, rows, narrow))
            for place in range(units, units + rows * narrow):
                errors[place] *= values[place] > 0


@outlined_kernel
def _table(vector: Floats, start: int, rows: int, columns: int) -> FloatRows:
    return vector[start : start + rows * columns].reshape(rows, columns)


@outlined_kernel
def _softmax_errors(logits: FloatRows, labels: Ints, out: FloatRows) -> None:
    for row in range(len(logits)):
        top = logits[row, 0]
        for logit in logits[row]:
            top = max(top, logit)
        for unit in range(logits.shape[1]):
            out[row, unit] = math.exp(logits[row, unit] - top)
        total = out[row].sum()
        for unit in range(logits.shape[1]):
            out[row, unit] = (out[row, unit] / total - (unit == labels[row])) / len(logits)


@outlined_kernel
@reorders_sums
def _dot_rows(left: FloatRows, right: FloatRows, out: FloatRows) -> None:
    """Writes left @ right.T, two rows by four at a time. At the edges, the last row stands in."""
    end = len(right) - 1
    for j in range(0, len(right), 4):
        j1, j2, j3 = min(j + 1, end), min(j + 2, end), min(j + 3, end)
        a, b, c, d = right[j], right[j1], right[j2], right[j3]
        for i in range(0, len(left), 2):
            i1 = min(i + 1, len(left) - 1)
            x, y = left[i], left[i1]
            xa = xb = xc = xd = ya = yb = yc = yd = out.dtype.type(0)
            for k in range(len(x)):
                xa, xb, xc, xd = xa + x[k] * a[k], xb + x[k] * b[k], xc + x[k] * c[k], xd + x[k] * d[k]
                ya, yb, yc, yd = ya + y[k] * a[k], yb + y[k] * b[k], yc + y[k] * c[k], yd + y[k] * d[k]
            out[i, j], out[i, j1], out[i, j2], out[i, j3] = xa, xb, xc, xd
            out[i1, j], out[i1, j1], out[i1, j2], out[i1, j3] = ya, yb, yc, yd


@outlined_kernel
@reorders_sums
def _mix_rows(shares: FloatRows, rows: FloatRows, out: FloatRows) -> None:
    """Writes shares @ rows, four rows at a time. At the edge, the last row stands in with a share of 0."""
    end, zero = len(rows) - 1, out.dtype.type(0)
    for j in range(len(out)):
        total = out[j]
        for k in range(len(total)):
            total[k] = 0
        for i in range(0, len(rows), 4):
            a, b, c, d = rows[i], rows[min(i + 1, end)], rows[min(i + 2, end)], rows[min(i + 3, end)]
            sa, sb = shares[j, i], shares[j, i + 1] if i + 1 <= end else zero
            sc, sd = shares[j, i + 2] if i + 2 <= end else zero, shares[j, i + 3] if i + 3 <= end else zero
            for k in range(len(total)):
                total[k] += sa * a[k] + sb * b[k] + sc * c[k] + sd * d[k]

"""A ReLU network that computes only the units that can fire on the rows at hand.

About half of the units of a CTR model's MLP are zero on every row, as their bias outweighs what small embeddings can
add. Such a unit adds nothing to the output and gets no gradient, so leaving it out changes no result.

The network here starts after its first product, `z`. Each thread takes a share of the rows through all layers.
For hidden layer l, `units[share, l, :counts[share, l]]` are its firing units, `activations[l]` has a column for each of
them and then zeros, and `weights[l]` leads on to the next layer. `scratch[thread]` is two matrices as wide as those.
"""

import numpy as np
from numba import prange

from ctrbench.kernels.compiling import helper, inlined, kernel, serial
from ctrbench.kernels.lanes import full, load, maximum, store, where_positive
from ctrbench.kernels.matrices import STRIP, STRIP_LANES, add_dots, multiply_wide, padded

Arrays = tuple[np.ndarray, ...]


@helper
def _firing(
    weight: np.ndarray,
    bias: np.ndarray,
    inputs: np.ndarray,
    reach: np.ndarray,
    signed: bool,
    most: np.ndarray,
    units: np.ndarray,
) -> int:
    """List the units that may be positive, if input `inputs[i]` is at most `reach[i]` and the others are zero.

    Unless `signed`, no input is negative; otherwise `reach` bounds the magnitude. Returns their number.
    """
    mirror = np.float32(-1 if signed else 0)
    for unit in range(len(bias)):
        most[unit] = 0
    for i in range(len(inputs)):
        row, size = weight[inputs[i]], reach[i]
        for unit in range(len(bias)):
            most[unit] += size * max(row[unit], mirror * row[unit])
    count = 0
    for unit in range(len(bias)):
        units[count] = unit
        count += not 1.01 * most[unit] + bias[unit] <= 0  # with room for rounding, and true for NaN
    return count


@serial
def first_units(weight: np.ndarray, bias: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The first layer's firing units, given bounds on the magnitude of its inputs."""
    units, inputs = np.empty(len(bias), np.uint32), np.arange(len(weight)).astype(np.uint32)
    return units[: _firing(weight, bias, inputs, reach, True, np.empty_like(bias), units)]


@inlined
def _gather(out: np.ndarray, row: np.ndarray, units: np.ndarray, columns: int) -> None:
    for j in range(len(units)):
        out[j] = row[units[j]]
    for j in range(len(units), columns):
        out[j] = 0


@kernel
def pick_columns(weight: np.ndarray, units: np.ndarray, picked: np.ndarray, back: bool) -> None:
    """`picked = weight[:, units]` or, with `back`, the other way. The rest of the target is set to zero."""
    for i in prange(len(weight)):
        if back:
            for j in range(weight.shape[1]):
                weight[i, j] = 0
            for j in range(len(units)):
                weight[i, units[j]] = picked[i, j]
        else:
            _gather(picked[i], weight[i], units, picked.shape[1])


@helper
def _activate(x: np.ndarray, z: np.ndarray, columns: int, bias: np.ndarray, peaks: np.ndarray) -> None:
    """`x = relu(z + bias)`, with each column's largest value in `peaks`."""
    for column in range(0, columns, STRIP):
        shift, peak = load(STRIP_LANES, bias, (column,)), full(STRIP_LANES, 0.0)
        for row in range(len(x)):
            value = maximum(load(STRIP_LANES, z, (row, column)) + shift, 0.0)
            peak = maximum(peak, value)
            store(x, (row, column), value)
        store(peaks, (column,), peak)


@helper
def _drop(x: np.ndarray, units: np.ndarray, dropout: float, seed: int) -> None:
    """Dropout, by a hash of the seed, the row and the unit. It uses the mixing steps of MurmurHash3's finaliser."""
    u32 = np.uint32
    threshold, scale = u32(dropout * 2**32), np.float32(1 / (1 - dropout))
    for row in range(len(x)):
        start = u32((seed + row) * 0x9E3779B1)
        for j in range(len(units)):
            bits = u32(start + units[j])
            bits = u32((bits ^ (bits >> u32(16))) * u32(0x85EBCA6B))
            bits = u32((bits ^ (bits >> u32(13))) * u32(0xC2B2AE35))
            x[row, j] *= scale if bits >= threshold else np.float32(0)


@kernel
def forward(
    weights: Arrays,
    biases: Arrays,
    activations: Arrays,
    units: np.ndarray,
    counts: np.ndarray,
    scratch: np.ndarray,
    dropout: float,
    seed: int,
    z: np.ndarray,
    logits: np.ndarray,
) -> None:
    """The first layer's `units` and `counts` are given. `logits` is (1, rows), and starts as the output's bias."""
    for thread in prange(len(scratch)):
        for share in range(thread, len(units), len(scratch)):
            rows = slice(share * len(z) // len(units), (share + 1) * len(z) // len(units))
            picked, vectors = scratch[thread, 0], scratch[thread, 1]
            for layer in range(len(weights)):
                x, own = activations[layer][rows], units[share, layer, : counts[share, layer]]
                _gather(vectors[0], biases[layer], own, padded(len(own)))
                _activate(x, x if layer else z[rows], padded(len(own)), vectors[0], vectors[1])
                if dropout:
                    _drop(x, own, dropout, seed + layer * len(z) + rows.start)
                    for j in range(len(own)):
                        vectors[1, j] /= 1 - dropout
                if layer == len(weights) - 1:
                    _gather(picked[0], weights[layer][:, 0], own, padded(len(own)))
                    add_dots(logits[:, rows], picked[:1, : padded(len(own))], x)
                    break
                following = units[share, layer + 1]
                count = _firing(weights[layer], biases[layer + 1], own, vectors[1], False, vectors[0], following)
                counts[share, layer + 1] = count
                for i in range(len(own)):
                    _gather(picked[i], weights[layer][own[i]], following[:count], padded(count))
                multiply_wide(activations[layer + 1][rows], x[:, : len(own)], picked, padded(count))


@helper
def _through_relu(gradient: np.ndarray, x: np.ndarray, columns: int, scale: float, sums: np.ndarray) -> None:
    for column in range(0, columns, STRIP):
        whole = full(STRIP_LANES, 0.0)
        for row in range(len(x)):
            value = where_positive(
                load(STRIP_LANES, x, (row, column)), scale * load(STRIP_LANES, gradient, (row, column))
            )
            whole += value
            store(gradient, (row, column), value)
        store(sums, (column,), whole)


@helper
def _layer_backward(
    weight: np.ndarray,
    x: np.ndarray,
    own: np.ndarray,
    following: np.ndarray,
    after: np.ndarray,
    scale: float,
    turned: np.ndarray,
    gradient: np.ndarray,
    of_layer: np.ndarray,
) -> None:
    """From the next product's gradient, `after`, to this layer's. `of_layer` is the weight's, then the bias's."""
    columns, outputs, upstream = padded(len(own)), weight.shape[1], after[:, : len(following)]
    multiply_wide(turned, upstream.T, x, columns)
    for i in range(len(own)):
        of_row, row = of_layer[own[i] * outputs :], weight[own[i]]
        for j in range(len(following)):
            of_row[following[j]] += turned[j, i]
            turned[j, i] = row[following[j]]
    for j in range(len(following)):
        for i in range(len(own), columns):
            turned[j, i] = 0
    multiply_wide(gradient, upstream, turned, columns)
    _through_relu(gradient, x, columns, scale, turned[0])
    for i in range(len(own)):
        of_layer[weight.size + own[i]] += turned[0, i]


@kernel
def backward(
    weights: Arrays,
    activations: Arrays,
    units: np.ndarray,
    counts: np.ndarray,
    scratch: np.ndarray,
    dropout: float,
    upstream: np.ndarray,
    between: np.ndarray,
    of_z: np.ndarray,
    of_parameters: np.ndarray,
) -> None:
    """`upstream` is (rows, 1). Per thread, `between` is room for two gradients of a share's activations.

    `of_parameters[thread]` is filled with the gradients of each layer's weight and then bias, end to end.
    """
    output, scale = np.zeros(1, np.uint32), 1 / (1 - dropout)
    for thread in prange(len(scratch)):
        for i in range(of_parameters.shape[1]):
            of_parameters[thread, i] = 0
        for share in range(thread, len(units), len(scratch)):
            rows = slice(share * len(of_z) // len(units), (share + 1) * len(of_z) // len(units))
            after, following, end = upstream[rows], output, of_parameters.shape[1]
            for layer in range(len(weights) - 1, -1, -1):
                weight, x, own = weights[layer], activations[layer][rows], units[share, layer, : counts[share, layer]]
                gradient = between[thread, layer % 2, : len(x)] if layer else of_z[rows]
                end -= weight.size + len(weight)
                _layer_backward(
                    weight, x, own, following, after, scale, scratch[thread, 0], gradient, of_parameters[thread, end:]
                )
                after, following = gradient, own

"""Inference for a small network: convolutions over a patch, then dense layers that also take scalar features.

Every layer is a product of windows and weights. A window is a list of flat input indices, `start + taps`. A dense
layer has one window, which covers its whole input.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.detection.fast.sampling import Float32Array
from calotte.detection.fast.simd import (
    UNROLL_FACTOR,
    VECTOR_WIDTH,
    accumulate_product,
    load_vector,
    store_clamped_vector,
)
from calotte.kernel import kernel

MIN_LOGIT = -30.0
CACHE_LINE_BYTES = 64

# Columns of `Network.layers`. Each slice ends where the next one begins.
STARTS_BEGIN, TAPS_BEGIN, TAPS_END = range(3)  # offsets into `Network.indices`
WEIGHTS_BEGIN, BIAS_BEGIN, BIAS_END = range(3, 6)  # offsets into `Network.parameters`
IS_DENSE = 6


class Network(NamedTuple):
    """All layers packed into three arrays, so that one kernel call runs them without the GIL."""

    layers: NDArray[np.int64]  # one row per layer
    indices: NDArray[np.uint32]  # each layer's window starts and taps
    parameters: Float32Array  # each layer's weights and bias

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Network:
        """Pack a network from its named arrays.

        `patch` is the input shape. Convolution i has `conv{i}.weight` (out, in, size, size), `conv{i}.bias` and
        `conv{i}.stride`, and its output is channels-last. Dense layer i has `dense{i}.weight` (out, in) and
        `dense{i}.bias`.
        """
        layers = []
        indices = np.empty(0, np.uint32)
        parameters = np.empty(0, np.float32)
        for name, windows in _iterate_layer_windows(arrays):
            starts = windows[:, 0]
            taps = windows[0]
            weights, bias = _pack_parameters(arrays[f"{name}.weight"], arrays[f"{name}.bias"])
            index_offsets = np.cumsum([len(indices), len(starts), len(taps)])
            parameter_offsets = np.cumsum([len(parameters), len(weights), len(bias)])
            layers.append([*index_offsets, *parameter_offsets, name.startswith("dense")])
            indices = np.concatenate([indices, starts, taps])
            parameters = np.concatenate([parameters, weights, bias])
        return cls(np.array(layers, np.int64), indices.astype(np.uint32), _align_to_cache_line(parameters))


@cache
def load_weights(name: str) -> Network:
    """Load the packaged network `name`: "coarse", "fine", "classifier" or "verifier"."""
    with files("calotte.detection.fast").joinpath(f"{name}.npz").open("rb") as file:
        return Network.from_arrays(dict(np.load(file)))


def _iterate_layer_windows(arrays: Mapping[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each layer's name and the flat indices (n_windows, n_taps) into its input."""
    input_indices: np.ndarray = np.arange(np.prod(arrays["patch"])).reshape(arrays["patch"])
    for name in sorted(key.removesuffix(".weight") for key in arrays if key.endswith(".weight")):
        channel_count, *window_shape = arrays[f"{name}.weight"].shape
        if name.startswith("dense"):
            yield name, np.arange(window_shape[0])[None]
            continue
        stride = int(arrays[f"{name}.stride"])
        windows = np.lib.stride_tricks.sliding_window_view(input_indices, window_shape)[0, ::stride, ::stride]
        row_count, column_count = windows.shape[:2]
        yield name, windows.reshape(row_count * column_count, -1)
        output_indices = np.arange(row_count * column_count * channel_count).reshape(row_count, column_count, -1)
        input_indices = output_indices.transpose(2, 0, 1)


def _pack_parameters(weights: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Zero-pad the output channels to a multiple of VECTOR_WIDTH, and lay out `weights` for `_apply_layer`."""
    padding = -len(bias) % VECTOR_WIDTH
    padded_weights = np.pad(weights.reshape(len(bias), -1), ((0, padding), (0, 0)))
    grouped_weights = padded_weights.reshape(-1, VECTOR_WIDTH, padded_weights.shape[1])
    return grouped_weights.transpose(0, 2, 1).ravel(), np.pad(bias, (0, padding))


def _align_to_cache_line(values: np.ndarray) -> Float32Array:
    """Return a float32 copy that starts on a cache line. A load that spans two lines takes twice as long."""
    item_size = np.dtype(np.float32).itemsize
    buffer = np.empty(len(values) + CACHE_LINE_BYTES // item_size, np.float32)
    start = -buffer.ctypes.data % CACHE_LINE_BYTES // item_size
    aligned = buffer[start : start + len(values)]
    aligned[:] = values
    return aligned


@kernel
def run_network(network: Network, patches: Float32Array, features: Float32Array) -> Float32Array:
    """Return the outputs for flattened `patches` (n, n_inputs) and `features` (n, n_features).

    The outputs are zero-padded to shape (n, VECTOR_WIDTH). Column 0 is the logit.
    """
    layers, indices, parameters = network
    activations = patches
    for k in range(len(layers)):
        layer = layers[k]
        if layer[IS_DENSE] and (k == 0 or not layers[k - 1, IS_DENSE]):  # the first dense layer
            activations = _concatenate_columns(activations, features)
        starts = indices[layer[STARTS_BEGIN] : layer[TAPS_BEGIN]]
        taps = indices[layer[TAPS_BEGIN] : layer[TAPS_END]]
        weights = parameters[layer[WEIGHTS_BEGIN] : layer[BIAS_BEGIN]]
        bias = parameters[layer[BIAS_BEGIN] : layer[BIAS_END]]
        min_output = MIN_LOGIT if k == len(layers) - 1 else 0.0  # ReLU on the hidden layers
        activations = _apply_layer(activations, starts, taps, weights, bias, min_output)
    return activations


@kernel
def _concatenate_columns(left: Float32Array, right: Float32Array) -> Float32Array:
    result = np.empty((len(left), left.shape[1] + right.shape[1]), np.float32)
    for row in range(len(left)):
        for i in range(left.shape[1]):
            result[row, i] = left[row, i]
        for i in range(right.shape[1]):
            result[row, left.shape[1] + i] = right[row, i]
    return result


@kernel
def _apply_layer(
    inputs: Float32Array,
    starts: NDArray[np.uint32],
    taps: NDArray[np.uint32],
    weights: Float32Array,
    bias: Float32Array,
    min_output: float,
) -> Float32Array:
    """Compute max(window @ weights + bias, min_output) for every window `row[start + taps]` of every input row.

    Parameters
    ----------
    inputs : ndarray of shape (n_rows, n_inputs)
    starts : ndarray of shape (n_windows,)
    taps : ndarray of shape (n_taps,)
    weights : ndarray of shape (n_channels / VECTOR_WIDTH, n_taps, VECTOR_WIDTH), flattened
    bias : ndarray of shape (n_channels,)

    Returns
    -------
    outputs : ndarray of shape (n_rows, n_windows * n_channels)
    """
    channel_count = len(bias)
    window_count = len(inputs) * len(starts)
    flat_inputs = inputs.reshape(-1)
    # `flat_starts` and `outputs` are padded, so that the unrolled loop needs no remainder loop.
    flat_starts = np.zeros(window_count + 8, np.uint64)
    for row in range(len(inputs)):
        for i in range(len(starts)):
            flat_starts[row * len(starts) + i] = row * inputs.shape[1] + starts[i]
    outputs = np.empty((window_count + UNROLL_FACTOR) * channel_count, np.float32)

    for group in range(channel_count // VECTOR_WIDTH):
        for window in range(0, window_count, UNROLL_FACTOR):
            # Unrolled by hand: separate variables keep the accumulators in registers. LLVM removes unused ones.
            start0 = flat_starts[window]
            start1 = flat_starts[window + 1]
            start2 = flat_starts[window + 2]
            start3 = flat_starts[window + 3]
            start4 = flat_starts[window + 4]
            start5 = flat_starts[window + 5]
            start6 = flat_starts[window + 6]
            start7 = flat_starts[window + 7]
            sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = sum6 = sum7 = load_vector(bias, group * VECTOR_WIDTH)
            for k in range(len(taps)):
                tap = taps[k]
                tap_weights = load_vector(weights, (group * len(taps) + k) * VECTOR_WIDTH)
                sum0 = accumulate_product(flat_inputs[start0 + tap], tap_weights, sum0)
                sum1 = accumulate_product(flat_inputs[start1 + tap], tap_weights, sum1)
                sum2 = accumulate_product(flat_inputs[start2 + tap], tap_weights, sum2)
                sum3 = accumulate_product(flat_inputs[start3 + tap], tap_weights, sum3)
                sum4 = accumulate_product(flat_inputs[start4 + tap], tap_weights, sum4)
                sum5 = accumulate_product(flat_inputs[start5 + tap], tap_weights, sum5)
                sum6 = accumulate_product(flat_inputs[start6 + tap], tap_weights, sum6)
                sum7 = accumulate_product(flat_inputs[start7 + tap], tap_weights, sum7)
            first_index = window * channel_count + group * VECTOR_WIDTH
            for i, total in enumerate((sum0, sum1, sum2, sum3, sum4, sum5, sum6, sum7)[:UNROLL_FACTOR]):
                store_clamped_vector(outputs, first_index + i * channel_count, total, min_output)
    return outputs[: window_count * channel_count].reshape(len(inputs), len(starts) * channel_count)

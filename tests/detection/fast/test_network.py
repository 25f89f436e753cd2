from importlib.resources import files

import numpy as np
from numpy.testing import assert_allclose
from scipy.signal import correlate

from calotte.detection.fast.network import Network, run_network

WEIGHT_SHAPES = {"conv0": (16, 4, 3, 3), "conv1": (32, 16, 2, 2), "dense0": (16, 32 * 9 + 2), "dense1": (1, 16)}


def compute_reference_logit(arrays, patch, features):
    activations = patch
    for name in ("conv0", "conv1"):
        stride = int(arrays[f"{name}.stride"])
        feature_maps = [
            correlate(activations, kernel, "valid")[0, ::stride, ::stride] for kernel in arrays[f"{name}.weight"]
        ]
        activations = np.maximum(np.array(feature_maps) + arrays[f"{name}.bias"][:, None, None], 0)
    dense_inputs = np.concatenate([activations.transpose(1, 2, 0).ravel(), features])
    activations = np.maximum(arrays["dense0.weight"] @ dense_inputs + arrays["dense0.bias"], 0)
    return (arrays["dense1.weight"] @ activations + arrays["dense1.bias"])[0]


def test_run_network_matches_a_scipy_reference():
    rng = np.random.default_rng(0)
    arrays = {"patch": np.array([4, 9, 9]), "conv0.stride": np.array(2), "conv1.stride": np.array(1)}
    for name, shape in WEIGHT_SHAPES.items():
        arrays[f"{name}.weight"] = rng.normal(0, 0.1, shape)
        arrays[f"{name}.bias"] = rng.normal(0, 0.1, shape[0])
    patches = rng.normal(size=(7, 4, 9, 9)).astype(np.float32)
    features = rng.normal(size=(7, 2)).astype(np.float32)

    logits = run_network(Network.from_arrays(arrays), patches.reshape(7, -1), features)[:, 0]

    expected = [compute_reference_logit(arrays, *inputs) for inputs in zip(patches, features, strict=True)]
    assert_allclose(logits, expected, atol=1e-5)


def test_packaged_weights_are_under_two_megabytes():
    directory = files("calotte.detection.fast")
    file_sizes = [len(path.read_bytes()) for path in directory.iterdir() if path.name.endswith(".npz")]
    assert len(file_sizes) == 4
    assert sum(file_sizes) < 2e6

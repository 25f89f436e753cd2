"""The network in PyTorch, and the export of its weights as the NumPy arrays that calotte loads."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from dataset import list_code_offsets
from torch import nn

from calotte.detection.fast.patches import CHANNEL_COUNT, encode_offsets


class PatchClassifier(nn.Module):
    """Convolutions over a square patch, then dense layers over their output and the scalar features.

    Each element of `conv_specs` is (output channels, kernel size, stride). The hidden layers are batch-normalized.
    """

    def __init__(
        self,
        patch_size: int,
        feature_count: int,
        conv_specs: Sequence[tuple[int, int, int]],
        hidden_sizes: Sequence[int],
        output_count: int,
    ) -> None:
        super().__init__()
        self.patch_size = patch_size
        self.code_channels = torch.from_numpy(encode_offsets(list_code_offsets()[:, None]))
        self.conv_blocks = nn.ModuleList()
        self.dense_blocks = nn.ModuleList()
        channel_count = CHANNEL_COUNT
        map_size = patch_size
        for output_channel_count, kernel_size, stride in conv_specs:
            convolution = nn.Conv2d(channel_count, output_channel_count, kernel_size, stride, bias=False)
            self.conv_blocks.append(nn.Sequential(convolution, nn.BatchNorm2d(output_channel_count)))
            channel_count = output_channel_count
            map_size = (map_size - kernel_size) // stride + 1
        for input_size, output_size in pairwise([channel_count * map_size * map_size + feature_count, *hidden_sizes]):
            linear = nn.Linear(input_size, output_size, bias=False)
            self.dense_blocks.append(nn.Sequential(linear, nn.BatchNorm1d(output_size)))
        self.output_layer = nn.Linear(hidden_sizes[-1], output_count)

    def forward(self, codes: torch.Tensor, features: torch.Tensor) -> torch.Tensor:
        """Return the outputs (n_examples, n_outputs) for `codes` (n_examples, patch_size, patch_size)."""
        patches = nn.functional.embedding(codes.int(), self.code_channels).permute(0, 3, 1, 2)
        for block in self.conv_blocks:
            patches = block(patches).relu_()
        if self.conv_blocks:
            patches = patches.permute(0, 2, 3, 1)
        activations = torch.cat([patches.flatten(1), features], dim=1)
        for block in self.dense_blocks:
            activations = block(activations).relu_()
        return self.output_layer(activations)

    def list_hidden_weights(self) -> list[nn.Parameter]:
        return [block[0].weight for block in (*self.conv_blocks, *self.dense_blocks)]

    def export_weights(self) -> dict[str, np.ndarray]:
        """Return the arrays that `Network.from_arrays` takes, with each normalization folded into its layer."""
        self.eval()
        conv_layers = [nn.utils.fuse_conv_bn_eval(*block) for block in self.conv_blocks]
        dense_layers = [*(nn.utils.fuse_linear_bn_eval(*block) for block in self.dense_blocks), self.output_layer]
        arrays = {"patch": np.array([CHANNEL_COUNT, self.patch_size, self.patch_size])}
        for prefix, layers in (("conv", conv_layers), ("dense", dense_layers)):
            for layer_index, layer in enumerate(layers):
                for name, tensor in layer.state_dict().items():
                    arrays[f"{prefix}{layer_index}.{name}"] = tensor.contiguous().numpy().astype(np.float16)
        for layer_index, layer in enumerate(conv_layers):
            arrays[f"conv{layer_index}.stride"] = np.array(layer.stride[0])
        return arrays

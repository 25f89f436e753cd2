"""Train the four networks of the fast detector, on simulated scenes only.

uv run --with torch==2.16.0 python training/train.py

The scenes take 40 GB in the temporary directory, which TMPDIR selects.
"""

import argparse
import math
import os
import tempfile
import time
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # One core per worker process. It must be set before NumPy is imported.

import numpy as np
from dataset import Dataset, Weights, concatenate_datasets, extract_examples
from scenes import render_file

from calotte.detection.fast import candidates

WEIGHTS_DIRECTORY = Path(candidates.__file__).parent
WORKER_COUNT = 2
FILE_COUNTS = {"room": 200, "hard": 115, "lidar": 70, "merged": 5}


class TrainingConfig(NamedTuple):
    name: str  # the stem of the weights file
    file_fraction: float  # of the scene files of each kind
    conv_specs: list[tuple[int, int, int]]  # output channels, kernel size, stride
    hidden_sizes: list[int]
    step_count: int
    batch_size: int
    learning_rate: float
    min_sampling_weight: float


# In inference order: each network is trained on the candidates that pass the preceding ones.
TRAINING_CONFIGS = (
    TrainingConfig("coarse", 0.18, [], [32, 32], 5000, 1024, 0.02, 0.12),
    TrainingConfig("fine", 0.28, [(16, 4, 2), (32, 3, 2)], [48], 7000, 512, 0.04, 0.12),
    TrainingConfig("classifier", 1, [(32, 4, 2), (48, 3, 2), (64, 3, 1)], [128, 48], 10_000, 512, 0.035, 0.08),
    TrainingConfig(
        "verifier",
        1,
        [(32, 4, 2), (48, 3, 2), (64, 3, 1), (96, 3, 1), (128, 3, 2)],
        [128, 48],
        13_000,
        256,
        0.025,
        0.15,
    ),
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1.0, help="the fraction of scenes and steps, for a trial run")
    parser.add_argument("--output", type=Path, default=WEIGHTS_DIRECTORY, help="the output directory for the weights")
    return parser.parse_args()


def list_scene_paths(directory: Path, seed: int, fraction: float) -> list[Path]:
    return [
        directory / f"{kind}-{seed}-{index}"
        for kind, file_count in FILE_COUNTS.items()
        for index in range(math.ceil(fraction * file_count))
    ]


def generate_dataset(pool: Executor, paths: list[Path], preceding_weights: list[Weights]) -> Dataset:
    list(pool.map(render_file, paths))
    return concatenate_datasets(list(pool.map(partial(extract_examples, preceding_weights=preceding_weights), paths)))


def train_network(config: TrainingConfig, dataset: Dataset, effort: float, seed: int) -> Weights:
    # Imported here, so that the spawned worker processes do not load PyTorch.
    import torch
    from model import PatchClassifier
    from optimization import train_model

    torch.manual_seed(seed)
    torch.set_num_threads(WORKER_COUNT)
    torch.set_flush_denormal(True)
    patch_size, output_count = math.isqrt(dataset.codes.shape[2]), 1 + dataset.shifts.shape[2]
    model = PatchClassifier(patch_size, dataset.features.shape[1], config.conv_specs, config.hidden_sizes, output_count)
    model.to(memory_format=torch.channels_last)
    step_count = math.ceil(effort * config.step_count)
    train_model(model, dataset, step_count, config.batch_size, config.learning_rate, config.min_sampling_weight, seed)
    return model.export_weights()


def main() -> None:
    arguments = parse_arguments()
    start_time = time.monotonic()
    trained_weights = []

    def print_progress(message: str) -> None:
        print(f"{message} at {time.monotonic() - start_time:.0f} s", flush=True)

    with (
        tempfile.TemporaryDirectory() as directory,
        ProcessPoolExecutor(WORKER_COUNT, mp_context=get_context("spawn")) as pool,
    ):
        for config in TRAINING_CONFIGS:
            paths = list_scene_paths(Path(directory), arguments.seed, config.file_fraction * arguments.effort)
            dataset = generate_dataset(pool, paths, trained_weights)
            print_progress(f"{config.name}: {len(dataset.labels)} examples, {dataset.labels.sum()} positive,")
            trained_weights.append(train_network(config, dataset, arguments.effort, arguments.seed))
            del dataset
            np.savez_compressed(arguments.output / f"{config.name}.npz", **trained_weights[-1])
            print_progress(f"{config.name}: saved")


if __name__ == "__main__":
    main()

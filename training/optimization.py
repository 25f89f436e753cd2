"""The training loop: Muon for the hidden weights, Adam for the other parameters, and importance sampling."""

import numpy as np
import torch
from dataset import Dataset
from model import PatchClassifier
from torch import nn

MUON_MOMENTUM = 0.9
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)  # Keller Jordan's, for five iterations
ADAM_LEARNING_RATE = 4e-3
SHIFT_LOSS_WEIGHT = 0.12
NEGATIVE_SHIFT_WEIGHT = 0.15  # The shift from a shoulder or a hand is learned only as an auxiliary task.
SHIFT_HUBER_DELTA = 0.4


class Muon:
    """Orthogonalized momentum. PyTorch's own takes no convolutions, and needs bfloat16, which AVX2 emulates."""

    def __init__(self, weights: list[nn.Parameter]) -> None:
        self._weights = weights
        self._momenta = [torch.zeros_like(weight) for weight in weights]

    @torch.no_grad()
    def apply_step(self, learning_rate: float) -> None:
        a, b, c = NEWTON_SCHULZ_COEFFICIENTS
        for weight, momentum in zip(self._weights, self._momenta, strict=True):
            momentum.mul_(MUON_MOMENTUM).add_(weight.grad)
            update = (weight.grad + MUON_MOMENTUM * momentum).reshape(len(weight), -1)
            update /= update.norm() + 1e-12
            for _ in range(5):
                gram = update @ update.T
                update = a * update + (b * gram + c * gram @ gram) @ update
            # Batch normalization makes the scale irrelevant, so a fixed norm replaces weight decay.
            weight.mul_(len(weight) ** 0.5 / weight.norm()).sub_(update.view(weight.shape), alpha=learning_rate)


def compute_losses(
    model: PatchClassifier, dataset: Dataset, indices: np.ndarray, variant: int, mirror: bool
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the log loss and the shift loss of each example in `indices`. `mirror` flips the patches horizontally."""
    codes = torch.from_numpy(dataset.codes[indices, variant]).view(-1, model.patch_size, model.patch_size)
    shifts = torch.from_numpy(dataset.shifts[indices, variant])
    if mirror:
        codes = codes.flip(2)
        shifts[:, :1] *= -1
    outputs = model(codes, torch.from_numpy(dataset.features[indices]))
    labels = torch.from_numpy(dataset.labels[indices]).float()
    log_losses = nn.functional.binary_cross_entropy_with_logits(outputs[:, 0], labels, reduction="none")
    errors = nn.functional.smooth_l1_loss(outputs[:, 1:], shifts.nan_to_num(), reduction="none", beta=SHIFT_HUBER_DELTA)
    return log_losses, (errors * ~shifts.isnan()).sum(1) * labels.clamp(min=NEGATIVE_SHIFT_WEIGHT)


def train_model(
    model: PatchClassifier,
    dataset: Dataset,
    step_count: int,
    batch_size: int,
    learning_rate: float,
    min_sampling_weight: float,
    seed: int,
) -> None:
    """Minimize the log loss, so that the sigmoid of the output is a probability.

    An example's sampling weight grows with its last loss, and its loss is divided by that weight. The expected loss is
    unchanged, and most steps go to the hard examples. `learning_rate` is Muon's, for weights whose rows have unit norm.
    """
    rng = np.random.default_rng(seed)
    hidden_weights = model.list_hidden_weights()
    muon = Muon(hidden_weights)
    others = [parameter for parameter in model.parameters() if not any(parameter is w for w in hidden_weights)]
    adam = torch.optim.Adam(others, betas=(0.9, 0.99), fused=True)
    sampling_weights = np.full(len(dataset.labels), max(min_sampling_weight, 0.4), np.float32)
    model.train()
    step = 0
    while step < step_count:
        sampled_indices = rng.permutation(np.flatnonzero(rng.random(len(sampling_weights)) < sampling_weights))
        batches = np.array_split(sampled_indices, max(len(sampled_indices) // batch_size, 1))[: step_count - step]
        sampled_fraction = len(sampled_indices) / len(sampling_weights)
        total_loss = 0.0
        for indices in batches:
            step += 1
            rate_factor = min(step / 50, 1.02 - step / step_count)
            variant = rng.integers(dataset.codes.shape[1])
            log_losses, shift_losses = compute_losses(model, dataset, indices, variant, mirror=rng.random() < 0.5)
            loss_weights = sampled_fraction / torch.from_numpy(sampling_weights[indices])
            model.zero_grad()
            ((log_losses + SHIFT_LOSS_WEIGHT * shift_losses) * loss_weights).mean().backward()
            adam.param_groups[0]["lr"] = ADAM_LEARNING_RATE * rate_factor
            adam.step()
            muon.apply_step(learning_rate * rate_factor)
            total_loss += (log_losses * loss_weights).mean().item()
            sampling_weights[indices] = np.clip(np.sqrt(log_losses.detach().numpy() * 10), min_sampling_weight, 1)
        print(f"  step {step} of {step_count}: log loss {total_loss / len(batches):.4f}", flush=True)

"""Gradient descent on the cross-entropy of a two-layer head, alone or with its backbone."""

from __future__ import annotations

import math
from collections.abc import Generator
from contextlib import closing, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from ..support.extras import require
from ._backbone import Backbone
from ._devices import full_precision
from ._inputs import Images, Rows

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Schedule:
    """The checked settings of one training run."""

    n_hidden: int
    epochs: int
    batch_size: int
    learning_rate: float
    backbone_learning_rate: float
    device: Any
    progress: bool


def train(
    features: Rows,
    targets: NDArray[np.intp],
    schedule: Schedule,
    random: np.random.RandomState,
    tuned: tuple[Backbone, Images] | None,
) -> tuple[list[Rows], list[Rows], list[float]]:
    """Return the head's two weight matrices, its two biases and each epoch's mean loss.

    With `tuned`, the backbone that made `features` from the images is trained too, in place.
    """
    torch = require("torch", "images")
    device = schedule.device
    # Standardised input lets one learning rate serve every backbone. The scale is shared, so
    # that a nearly dead feature is not blown up.
    mean = features.mean(axis=0, dtype=np.float64)
    scale = math.sqrt(features.var(axis=0, dtype=np.float64).mean()) or 1.0
    centre = torch.tensor(mean, dtype=torch.float32, device=device)

    def initial(n_in: int, n_out: int) -> list[Tensor]:
        arrays = random.uniform(-1, 1, (n_in, n_out)) / math.sqrt(n_in), np.zeros(n_out)
        return [
            torch.tensor(a, dtype=torch.float32, device=device).requires_grad_() for a in arrays
        ]

    def outputs(batches: list[list[int]]) -> Generator[Tensor, None, None]:
        if tuned is None:
            yield from (torch.from_numpy(features[batch]).to(device) for batch in batches)
        else:
            backbone, images = tuned
            with closing(backbone.inputs(images, batches, device)) as inputs:
                yield from map(backbone.network, inputs)

    head = initial(features.shape[1], schedule.n_hidden)
    head += initial(schedule.n_hidden, int(targets.max()) + 1)
    hidden_weight, hidden_bias, class_weight, class_bias = head
    starts = range(0, len(features), schedule.batch_size)
    n_steps = schedule.epochs * len(starts)
    labels = torch.tensor(targets, dtype=torch.int64, device=device)

    losses = []
    with (
        nullcontext() if tuned is None else tuned[0].trainable(device),
        full_precision(device),
        torch.enable_grad(),
        tqdm(total=n_steps, unit="batch", leave=False, disable=not schedule.progress) as bar,
    ):
        groups = [{"params": head, "lr": schedule.learning_rate}]
        if tuned is not None:
            layers = list(tuned[0].network.parameters())
            groups.append({"params": layers, "lr": schedule.backbone_learning_rate})
        optimizer = torch.optim.AdamW(groups, fused=True)
        decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, n_steps)
        for epoch in range(schedule.epochs):
            order = random.permutation(len(features)).tolist()
            batches = [order[start : start + schedule.batch_size] for start in starts]
            total = 0.0
            with closing(outputs(batches)) as pooled:
                for batch, rows in zip(batches, pooled, strict=True):
                    hidden = ((rows - centre) / scale @ hidden_weight + hidden_bias).relu()
                    logits = hidden @ class_weight + class_bias
                    loss = torch.nn.functional.cross_entropy(logits, labels[batch])
                    loss.backward()
                    optimizer.step()
                    optimizer.zero_grad()
                    decay.step()
                    total += loss.item() * len(batch)
                    bar.update()
            if not math.isfinite(total):
                raise ValueError(
                    f"Training diverged in epoch {epoch + 1}: lower the learning rate."
                )
            losses.append(total / len(features))
            bar.set_postfix(loss=losses[-1])

    first, first_bias, second, second_bias = (tensor.detach().cpu().numpy() for tensor in head)
    # The standardisation folds into the first layer.
    first = (first / scale).astype(np.float32)
    first_bias = (first_bias - mean @ first).astype(np.float32)
    return [first, second], [first_bias, second_bias], losses

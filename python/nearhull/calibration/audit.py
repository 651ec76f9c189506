"""Finding misfiled samples: how probable each label is when its sample is held out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..gallery.index import Index
from ..models.learned_hulls import LearnedHulls
from ..support.arrays import take
from ..support.job import Job
from ..support.labels import Label
from ..support.ragged import Ragged
from .copies import copy_radius, find_copies, merged_groups
from .folds import dealt_folds
from .groups import Groups
from .held_out import ROUGH, hold_out
from .probabilities import Margins

# A label competes with this many of the nearest classes.
_CLASSES = 16


class Suspect(NamedTuple):
    """How one enrolled sample fares when it is held out.

    Attributes
    ----------
    sample_id : str or int
    label : label
        The class that it is enrolled in.
    suggestion : label
        The most probable other class. It is `label` only if the gallery has no other.
    probability : float
        The probability of `label`.
    """

    sample_id: str | int
    label: Label
    suggestion: Label
    probability: float


def audit(index: Index, groups: Groups, model: LearnedHulls, job: Job) -> list[Suspect]:
    """A record for each sample that can be held out, with the least probable label first."""
    index = index.using(replace(model, stopping=ROUGH))
    rows = index.store.rows()
    codes = np.repeat(np.arange(len(index.labels)), index.store.sizes)
    copies = find_copies(rows.samples, codes, copy_radius(rows.samples, codes))
    row_folds = dealt_folds(codes, merged_groups(codes, groups.of(rows.sets), copies))

    # The frames of a set that share an id are one sample.
    is_first = np.r_[True, (rows.sets[1:] != rows.sets[:-1]) | (rows.ids[1:] != rows.ids[:-1])]
    firsts = np.flatnonzero(is_first)
    frames = Ragged(rows.samples, np.r_[firsts, len(codes)])
    samples = rows.samples if is_first.all() else list(frames)
    folds = row_folds[firsts]
    losses = np.zeros(len(firsts))
    suggestions = codes[firsts]
    for fold in np.unique(folds[folds >= 0]).tolist():
        asked = np.flatnonzero(folds == fold)
        places = codes[firsts[asked]]
        trained = index.without(row_folds == fold, job)
        result = hold_out(trained, take(samples, asked), places, _CLASSES, job)
        margins = Margins.of(result, unit=1.0, width=_CLASSES)
        losses[asked] = margins.losses(model.settings.temperatures(frames.sizes[asked]))
        nearest = result.nearest.places[:, :2]
        suggestions[asked] = np.where(nearest[:, 0] == places, nearest[:, -1], nearest[:, 0])

    held_out = np.flatnonzero(folds >= 0)
    order = held_out[np.argsort(-losses[held_out], kind="stable")]
    records = zip(
        rows.ids[firsts[order]].tolist(),
        rows.labels[firsts[order]].tolist(),
        index.labels[suggestions[order]].tolist(),
        np.exp(-losses[order].clip(0)).tolist(),
        strict=True,
    )
    return [Suspect(*record) for record in records]

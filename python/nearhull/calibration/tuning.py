"""Choosing the settings of `HullClassifier` by the log loss of held-out rows."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..gallery.index import Index
from ..gallery.rows import Rows
from ..models.learned_hulls import ChargedHulls, Settings, learn_space
from ..spaces.whitening import Scatter, class_means, scaled
from ..support.arrays import Doubles, Indices, evenly, squared_lengths
from ..support.job import Job
from .folds import FOLDS
from .held_out import ROUGH, hold_out
from .lengths import needs_lengths, preferred_scalings
from .probabilities import DEFAULT_TEMPERATURE, Fit, Margins, fit_temperature
from .tuning_sample import TuningSample

Value = TypeVar("Value")

# Each list is in the order of preference: a later value has to be clearly better to be chosen.
_SHRINKAGES = tuple(2 / 4**step for step in range(7))
_RIDGES = (1.0, 0.25, 4.0)
_SIZE_CHARGE = 1.2
# A value is clearly better if it gains this many standard errors of the paired difference.
_CLEAR = 1.0
# The search for a shrinkage ends after so many in a row that gain nothing.
_PATIENCE = 3
# Whether lengths count also changes what is "unknown", so another choice there has to gain more.
_CLEAR_ON_LENGTHS = 3.0
# With a smaller mean loss no classes have merged, so the guess about lengths stands.
_NEGLIGIBLE_LOSS = 0.01
# The most rows that are held out, and the classes among which each has to find its own.
_QUERIES = 900
_CLASSES = 16
# Where nothing can be held out, a class is taken to spread half as far as the classes do.
_DEFAULT_SPREAD = 0.5
# No class is taken to spread less than this, since everything else is in its units.
_LEAST_SPREAD = 1e-6


class Fixed(NamedTuple):
    """The settings that the user has given. Those that are `None` are chosen."""

    normalize: bool | None
    shrinkage: float | None
    ridge: float | None
    size_charge: float | None
    temperature: float | None


def choose_settings(rows: Rows, groups: NDArray[Any], fixed: Fixed, job: Job) -> Settings:
    """The settings for a gallery's rows, which belong to `groups`."""
    sample = TuningSample.of(rows, groups)
    scalings = preferred_scalings(sample) if fixed.normalize is None else [fixed.normalize]
    guesses = {normalize: needs_lengths(sample, normalize) for normalize in scalings}
    defaults = Settings(
        normalize=scalings[0],
        shrinkage=_options(fixed.shrinkage, _SHRINKAGES)[0],
        keeps_lengths=guesses[scalings[0]],
        spread=_DEFAULT_SPREAD,
        ridge=_options(fixed.ridge, _RIDGES)[0],
        size_charge=_options(fixed.size_charge, [_SIZE_CHARGE])[0],
        temperature=fixed.temperature or DEFAULT_TEMPERATURE,
        set_power=0.0,
        set_length=1,
        own_mean=2 * _DEFAULT_SPREAD,
        own_deviation=_DEFAULT_SPREAD / 2,
    )
    if sample.folds.max() < 0:
        return _with_guessed_spread(defaults, sample)

    def best_shrinkage(normalize: bool) -> _Trial:
        folds = _Folds(sample, normalize, job)
        guess = guesses[normalize]
        first = folds.trial(defaults._replace(normalize=normalize, keeps_lengths=guess))
        if first.fit.losses.mean() > _NEGLIGIBLE_LOSS:
            other = folds.trial(first.settings._replace(keeps_lengths=not guess))
            first = _first_good([first, other], _CLEAR_ON_LENGTHS)
        shrinkages = _options(fixed.shrinkage, _SHRINKAGES)[1:]
        others = (folds.trial(first.settings._replace(shrinkage=a)) for a in shrinkages)
        return _first_good(_until_worse(chain([first], others)))

    trials = [best_shrinkage(normalize) for normalize in scalings]
    trial = _first_good(trials, _CLEAR_ON_LENGTHS)
    ridges = _options(fixed.ridge, _RIDGES)[1:]
    others = [trial.folds.trial(trial.settings._replace(ridge=ridge)) for ridge in ridges]
    trial = _first_good([trial, *others])

    if fixed.temperature is not None:
        return trial.settings._replace(temperature=fixed.temperature)
    if sample.splits_groups:
        # Frames of one track flatter each other, so they may raise the doubt but not lower it.
        return trial.settings._replace(temperature=max(trial.fit.temperature, DEFAULT_TEMPERATURE))
    return trial.folds.with_set_temperature(trial.settings)


def _with_guessed_spread(settings: Settings, sample: TuningSample) -> Settings:
    """For a gallery in which nothing can be held out."""
    whitening = learn_space(sample.samples, sample.codes, settings)
    points = whitening(sample.samples[evenly(len(sample.samples), _QUERIES)])
    spread = max(_DEFAULT_SPREAD * float(squared_lengths(points).mean()), _LEAST_SPREAD)
    return settings._replace(spread=spread, own_mean=2 * spread, own_deviation=spread / 2)


def _options(fixed: Value | None, values: Sequence[Value]) -> Sequence[Value]:
    return values if fixed is None else [fixed]


class _Trial(NamedTuple):
    folds: "_Folds"
    settings: Settings
    fit: Fit


def _is_clearly_worse(trial: _Trial, best: _Trial, errors: float) -> bool:
    differences = trial.fit.losses - best.fit.losses
    return bool(differences.mean() > errors * differences.std() / np.sqrt(len(differences)))


def _best(trials: Sequence[_Trial]) -> _Trial:
    return min(trials, key=lambda trial: trial.fit.losses.mean())


def _first_good(trials: Sequence[_Trial], errors: float = _CLEAR) -> _Trial:
    best = _best(trials)
    return next(trial for trial in trials if not _is_clearly_worse(trial, best, errors))


def _until_worse(trials: Iterable[_Trial]) -> list[_Trial]:
    """The loss has one minimum along the shrinkages, so those far past it are not tried."""
    done: list[_Trial] = []
    for trial in trials:
        done.append(trial)
        is_stuck = len(done) > _PATIENCE and _best(done) is _best(done[:-_PATIENCE])
        if is_stuck or _is_clearly_worse(trial, _best(done), 2 * _CLEAR):
            break
    return done


class _Fold:
    """One fold with its own scatter. Only the classes that it takes rows from compete in it.

    The others have all their rows, which would be an advantage that depends on the settings.
    """

    def __init__(self, points: Doubles, sample: TuningSample, fold: int, asked: Indices) -> None:
        is_trained = sample.folds != fold
        self._scatter = Scatter.of(points[is_trained], sample.codes[is_trained], normalize=False)
        self._classes = np.unique(sample.codes[~is_trained])
        competing = np.flatnonzero(is_trained & np.isin(sample.codes, self._classes))
        self._codes = self._classes.searchsorted(sample.codes[competing])
        self.places = self._classes.searchsorted(sample.codes[asked])
        self.sets = sample.sets[asked]
        self._begun = self._scatter.whitening(1.0, keeps_lengths=False).begin(
            points[np.r_[competing, asked]]
        )

    def whitened(self, settings: Settings) -> tuple[Doubles, Doubles]:
        """The competing rows and the queries."""
        whitening = self._scatter.whitening(settings.shrinkage, settings.keeps_lengths)
        points = whitening.finish(*self._begun)
        return points[: len(self._codes)], points[len(self._codes) :]

    def spreads(self, points: Doubles, queries: Doubles) -> Doubles:
        """Half the mean squared distance between each query and the rows of its class."""
        means = class_means(points, self._codes, normalize=False)[self.places]
        squares = np.bincount(self._codes, squared_lengths(points)) / np.bincount(self._codes)
        variances = squares[self.places] - squared_lengths(means)
        spreads: Doubles = (squared_lengths(queries - means) + variances) / 2
        return spreads

    def index(self, points: Doubles, settings: Settings, job: Job) -> Index:
        """The charged hulls of the competing classes."""
        model = ChargedHulls(
            ROUGH,
            ridge=settings.ridge * settings.spread,
            size_charge=settings.size_charge * settings.spread,
            is_scanned=len(self._classes) > _CLASSES,
        )
        numbers = np.arange(len(points))
        return Index.build(model, Rows(points, self._codes, numbers, numbers), job)


class _Folds:
    """As many folds of a sample as it takes to hold out enough rows, under one scaling."""

    def __init__(self, sample: TuningSample, normalize: bool, job: Job) -> None:
        self._job = job
        points = scaled(sample.samples, normalize)
        if len(points) < points.shape[1]:
            # Nothing changes within the span of the rows, and every fold is quicker there.
            points = np.asarray(np.linalg.qr(points.T, mode="r")).T.copy()
        counts = np.bincount(sample.folds[sample.folds >= 0], minlength=FOLDS)
        needed = np.flatnonzero((counts > 0) & (np.cumsum(counts) - counts < _QUERIES))
        held_out = np.flatnonzero(np.isin(sample.folds, needed))
        asked = np.sort(np.random.default_rng(0).permutation(held_out)[:_QUERIES])
        self._folds = [
            _Fold(points, sample, fold, asked[sample.folds[asked] == fold])
            for fold in np.unique(sample.folds[asked]).tolist()
        ]

    def trial(self, settings: Settings) -> _Trial:
        """Measure the spread and the temperature that go with these settings."""
        whitened = [fold.whitened(settings) for fold in self._folds]
        spreads = [fold.spreads(*rows) for fold, rows in zip(self._folds, whitened, strict=True)]
        spread = max(float(np.concatenate(spreads).mean()), _LEAST_SPREAD)
        settings = settings._replace(spread=spread)
        margins, own = self._measure(
            settings, whitened, lambda fold, queries: (queries, fold.places)
        )
        fit = fit_temperature(margins)
        # A few rows say little of the deviation, so a usual one counts as one more of them.
        variance = (np.var(own**2) * len(own) + (spread / 2) ** 2) / (len(own) + 1)
        settings = settings._replace(
            temperature=fit.temperature,
            own_mean=float(np.mean(own**2)),
            own_deviation=float(np.sqrt(variance)),
        )
        return _Trial(self, settings, fit)

    def with_set_temperature(self, settings: Settings) -> Settings:
        """If the gallery has sets, with the power by which their length sharpens the softmax."""
        n_sets = sum(len(np.unique(fold.sets)) for fold in self._folds)
        length = round(sum(len(fold.sets) for fold in self._folds) / n_sets)
        if length == 1:
            return settings

        def as_sets(fold: _Fold, frames: Doubles) -> tuple[list[Doubles], Indices]:
            starts = np.flatnonzero(np.diff(fold.sets, prepend=-1))
            return np.split(frames, starts[1:]), fold.places[starts]

        whitened = [fold.whitened(settings) for fold in self._folds]
        fit = fit_temperature(self._measure(settings, whitened, as_sets)[0], settings.temperature)
        power = np.log(settings.temperature / fit.temperature) / np.log(length)
        return settings._replace(set_power=float(np.clip(power, 0, 1)), set_length=length)

    def _measure(
        self,
        settings: Settings,
        whitened: list[tuple[Doubles, Doubles]],
        arrange: Callable[[_Fold, Doubles], tuple[Any, Indices]],
    ) -> tuple[Margins, Doubles]:
        """The margins of the queries that `arrange` makes, and their own distances."""
        results = [
            hold_out(
                fold.index(points, settings, self._job),
                *arrange(fold, queries),
                _CLASSES,
                self._job,
            )
            for fold, (points, queries) in zip(self._folds, whitened, strict=True)
        ]
        margins = [Margins.of(result, settings.spread, _CLASSES) for result in results]
        return Margins.concatenate(margins), np.concatenate([result.own for result in results])

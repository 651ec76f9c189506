"""What a user with a few examples a class would pick instead. All get rows of unit length."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh, solve
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

from datasets import Array, Split
from nearhull.comparison.baselines import ClassMean, FrameBaseline, LinearProbe, Neighbours

# Each rival gives a score for every query and class, in the sorted order of the labels.
Rival = Callable[[Array, Array, Array], Array]
PENALTIES = (1, 10, 100, 1000)


def _one_hot(codes: Array) -> Array:
    return np.eye(codes.max() + 1)[codes]


def cosine_class_mean(X: Array, codes: Array, queries: Array) -> Array:
    """The cosine to the mean of the class's rows."""
    return queries @ normalize(_one_hot(codes).T @ X).T


def weighted_neighbours(X: Array, codes: Array, queries: Array) -> Array:
    """The 20 nearest rows vote with ``exp(cos / 0.02)``."""
    cosines = queries @ X.T
    nearest = np.argsort(-cosines, axis=1)[:, :20]
    votes = np.zeros((len(queries), codes.max() + 1))
    weights = np.exp((np.take_along_axis(cosines, nearest, axis=1) - 1) / 0.02)
    np.add.at(votes, (np.arange(len(queries))[:, None], codes[nearest]), weights)
    return votes


def shrunk_lda(X: Array, codes: Array, queries: Array) -> Array:
    """Equal priors, and the within-class scatter plus its trace over ``N - 1`` on the diagonal."""
    members = _one_hot(codes)
    means = members.T @ X / members.sum(axis=0)[:, None]
    deviations = X - means[codes]
    ridge = np.sum(deviations**2) / (len(X) - 1)
    if len(X) < X.shape[1]:
        gram = deviations @ deviations.T + ridge * np.eye(len(X))
        inside = deviations.T @ solve(gram, deviations @ means.T, assume_a="pos")
        weights = (means.T - inside) / ridge
    else:
        scatter = deviations.T @ deviations + ridge * np.eye(X.shape[1])
        weights = solve(scatter, means.T, assume_a="pos")
    return queries @ weights - np.sum(means * weights.T, axis=1) / 2


def kernel_ridge(X: Array, codes: Array, queries: Array) -> Array:
    """Classes weigh the same. The width and the ridge are chosen by leave-one-out accuracy."""
    targets = _one_hot(codes)
    weights = 1 / np.bincount(codes)[codes]
    roots = np.sqrt(weights)[:, None]
    gaps = 1 - X @ X.T
    best, scores = -1.0, np.empty(0)
    for beta in (0.5, 1.5, 4):
        rate = beta / gaps.mean()
        values, vectors = eigh(roots * np.exp(-rate * gaps) * roots.T)
        for ridge in (0.01, 0.1, 1):
            scaled = vectors / (values + ridge * weights.mean())
            duals = scaled @ (vectors.T @ (roots * targets))
            left_out = roots * targets - duals / np.sum(scaled * vectors, axis=1, keepdims=True)
            accuracy = np.average(left_out.argmax(axis=1) == codes, weights=weights)
            if accuracy > best:
                best, scores = accuracy, np.exp(-rate * (1 - queries @ X.T)) @ (roots * duals)
    return scores


def logistic_regression(penalty: float) -> Rival:
    """With balanced class weights."""

    def scores(X: Array, codes: Array, queries: Array) -> Array:
        model = LogisticRegression(C=penalty, class_weight="balanced", max_iter=1000)
        return model.fit(X, codes).predict_proba(queries)

    return scores


RIVALS: dict[str, list[Rival]] = {
    "Cosine class mean": [cosine_class_mean],
    "Weighted k-NN": [weighted_neighbours],
    "Shrunk LDA": [shrunk_lda],
    "Kernel ridge": [kernel_ridge],
    "Logistic regression": [logistic_regression(penalty) for penalty in PENALTIES],
}


def rival_accuracy(name: str, splits: list[Split]) -> float:
    """The mean percentage over `splits`. Of several settings, the best in hindsight counts."""

    def accuracy(rival: Rival, split: Split) -> float:
        classes, codes = np.unique(split.y, return_inverse=True)
        scores = rival(normalize(split.X), codes, normalize(split.queries))
        return 100 * float(np.mean(classes[scores.argmax(axis=1)] == split.truth))

    return max(
        float(np.mean([accuracy(rival, split) for split in splits])) for rival in RIVALS[name]
    )


class PlainProbe(LinearProbe):
    """Logistic regression on standardised features, with scikit-learn's defaults."""

    def _fit(self, frames: Array, codes: Array) -> None:
        self.model_ = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        self.model_.fit(frames, codes)


def baselines() -> dict[str, FrameBaseline]:
    """The simple classifiers that stand beside the papers' methods."""
    return {"Nearest class mean": ClassMean(), "k-NN": Neighbours(), "Linear probe": PlainProbe()}

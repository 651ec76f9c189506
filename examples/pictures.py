"""Draw each of the five plots from scikit-learn's digits, into a folder. Needs the plot extra."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split

from nearhull import HullClassifier, NearestConvexHull, RejectUnknown, compare, plots

IMAGES, DIGITS = load_digits(return_X_y=True)
X, QUERIES, Y, TRUTH = train_test_split(IMAGES, DIGITS, stratify=DIGITS, random_state=0)


def regions() -> None:
    """The hulls of four digits in a plane, and what is too far from all of them."""
    rows = np.concatenate([np.flatnonzero(digit == DIGITS)[:40] for digit in (0, 3, 4, 7)])
    points, digits = PCA(2).fit_transform(IMAGES[rows]), DIGITS[rows]
    model = RejectUnknown(NearestConvexHull()).fit(points, digits)
    ax = plots.plot_regions(model, points, digits, resolution=300)
    ax.set(xlabel="first principal component", ylabel="second principal component")
    ax.set_title("Hulls (dark), accepted queries (light), unknown (white)", fontsize="medium")


def explanation() -> None:
    """The training images that make up the point nearest to a query."""
    [answer] = NearestConvexHull().fit(X, Y).explain(QUERIES[:1])
    plots.plot_explanation(answer, -QUERIES[0].reshape(8, 8), -X.reshape(-1, 8, 8))


def audit() -> None:
    """Four of 150 images are misfiled."""
    labels = Y[:150].copy()
    labels[:4] = (labels[:4] + 1) % 10
    plots.plot_audit(HullClassifier().fit(X[:150], labels).audit(), -X.reshape(-1, 8, 8), most=6)


def scores() -> None:
    """Five digits are enrolled, and the other five are strangers."""
    model = RejectUnknown(HullClassifier()).fit(X[Y < 5], Y[Y < 5])
    plots.plot_scores(model, QUERIES[TRUTH < 5], QUERIES[TRUTH >= 5])


def comparison() -> None:
    """Every classifier of single images, beside the usual ones."""
    plots.plot_comparison(compare(IMAGES[:300], DIGITS[:300]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for draw in (regions, explanation, audit, scores, comparison):
        draw()
        plt.savefig(folder / f"{draw.__name__}.png", dpi=120)


if __name__ == "__main__":
    main()

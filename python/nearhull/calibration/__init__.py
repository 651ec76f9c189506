"""Folds, held-out scores and thresholds, built on the public methods of the index."""

"""Classifiers whose query is a set of vectors."""

"""Classifiers whose query is one vector."""

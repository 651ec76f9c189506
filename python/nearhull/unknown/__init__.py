"""Saying "unknown" at a chosen false-reject rate."""

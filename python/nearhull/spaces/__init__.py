"""Maps that are fitted to all classes, and applied to both classes and queries."""

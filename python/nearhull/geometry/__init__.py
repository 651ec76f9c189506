"""Plain functions on cones, hulls and subspaces, which the classifiers are built from."""

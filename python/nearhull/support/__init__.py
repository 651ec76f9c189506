"""Input checks, threads and atomic updates, which every other package builds on."""

"""The store of samples, and the searchable, editable index over it."""

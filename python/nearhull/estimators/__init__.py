"""The public estimators: parameters, docstrings, validation and labels."""

"""The papers' experiments, as far as the data in NEARHULL_DATA allows, written to docs/accuracy.md.

Usage: reproduce.py [pattern]. With a pattern, only the matching sections run.
"""

import re
import sys
import warnings

import set_experiments
import vector_experiments
from timing import publish


def main(pattern: str = "") -> None:
    # One image a class is a case that these experiments are about.
    warnings.filterwarnings("ignore", "The number of unique classes")
    for section, experiment in (set_experiments.ALL | vector_experiments.ALL).items():
        if re.search(pattern, section):
            print(f"\n{section}")
            try:
                publish("accuracy.md", section, experiment())
            except (FileNotFoundError, ImportError) as error:
                print(f"skipped: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])

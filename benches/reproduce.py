"""The experiments of the manual, as far as the data in NEARHULL_DATA allows.

Usage: reproduce.py [pattern]. With a pattern, only the matching sections run.
"""

import re
import sys
import warnings

import few_shot_experiments
import set_experiments
import unknown_experiments
import vector_experiments
from timing import publish


def main(pattern: str = "") -> None:
    # One image a class is a case that these experiments are about.
    warnings.filterwarnings("ignore", "The number of unique classes")
    pages = {
        "accuracy.md": few_shot_experiments.ALL | unknown_experiments.ALL,
        "papers.md": set_experiments.ALL | vector_experiments.ALL,
    }
    sections = ((page, *item) for page, items in pages.items() for item in items.items())
    for page, section, experiment in sections:
        if re.search(pattern, section):
            print(f"\n{section}")
            try:
                publish(page, section, experiment())
            except (FileNotFoundError, ImportError) as error:
                print(f"skipped: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])

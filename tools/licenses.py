"""Write licenses/THIRD-PARTY.txt: the licences of everything that is linked into the extension.

Usage: licenses.py [--check]

Run it after a change to Cargo.lock. With --check it writes nothing, and fails if the file differs.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NOTICES = ROOT / "licenses" / "THIRD-PARTY.txt"

HEADER = """\
nearhull's wheels contain the software below, linked statically. Some crates are linked on some
platforms only. The source of each is in the published crate of that name and version.
Where a crate offers a choice of licences, it is used under the MIT licence.

This file is written by tools/licenses.py.
"""
RULE = "=" * 100

LICENCE_FILE = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)

# HiGHS and what its library holds. The rest of its extern folder serves features that are off.
HIGHS_PARTS = {
    "HiGHS": "HiGHS/LICENSE.txt",
    "filereaderlp, in HiGHS": "HiGHS/highs/io/filereaderlp/LICENSE",
    "pdqsort, in HiGHS": "HiGHS/extern/pdqsort/license.txt",
}


def cargo(*arguments):
    command = ["cargo", *arguments, "--locked"]
    return subprocess.check_output(command, cwd=ROOT, encoding="utf-8")


def linked_crates():
    """The metadata of each crate in the extension, on any platform. Macros are not linked."""
    tree = cargo(
        "tree",
        "--package=nearhull-bindings",
        "--edges=normal,no-proc-macro",
        "--target=all",
        "--prefix=none",
    )
    linked = set(re.findall(r"^(\S+) v(\S+)", tree, re.MULTILINE))
    packages = json.loads(cargo("metadata", "--format-version=1"))["packages"]
    crates = {(package["name"], package["version"]): package for package in packages}
    # The workspace's own crates have no source.
    return [crates[key] for key in sorted(linked) if crates[key]["source"]]


def read(path):
    lines = path.read_text(encoding="utf-8").splitlines()
    return "\n".join(line.rstrip() for line in lines).strip("\n")


def mit_licence(holders):
    """The MIT licence with this notice, in the words of the project's own."""
    own = read(ROOT / "LICENSE")
    return f"MIT License\n\nCopyright (c) {holders}\n\n{own[own.index('Permission is') :]}"


def licence_texts(crate):
    """The texts that the crate is used under. Where it offers a choice, that is MIT."""
    folder = Path(crate["manifest_path"]).parent
    files = [path for path in folder.iterdir() if LICENCE_FILE.match(path.name) and path.is_file()]
    files.sort(key=lambda path: path.name)
    choices = re.split(r" OR |/", crate["license"])
    if "MIT" not in choices:
        if not files:
            raise SystemExit(f"{crate['name']} has no licence file, and is not under MIT")
        return [read(path) for path in files]
    if len(choices) > 1:
        files = [path for path in files if not re.search("apache|zlib", path.name, re.IGNORECASE)]
    texts = [read(path) for path in files]
    # Some crates name their licence in the manifest alone.
    if not any("Permission is hereby granted" in text for text in texts):
        authors = [author.partition("<")[0].strip() for author in crate["authors"]]
        texts.append(mit_licence(", ".join(authors) or f"the authors of {crate['name']}"))
    return texts


def notices():
    """The whole file. Each text appears once, under the names of all that use it."""
    users = {mit_licence("The Rust Project Contributors"): ["The Rust standard library"]}
    for crate in linked_crates():
        for text in licence_texts(crate):
            users.setdefault(text, []).append(f"{crate['name']} {crate['version']}")
        if crate["name"] == "highs-sys":
            folder = Path(crate["manifest_path"]).parent
            for name, path in HIGHS_PARTS.items():
                users.setdefault(read(folder / path), []).append(name)
            # HiGHS ships this solver without its notice, which is from the solver's repository.
            users[mit_licence("2023 COPT-Public")] = ["cuPDLP-C, in HiGHS"]
    sections = ["\n".join([RULE, *names, RULE, "", text, ""]) for text, names in users.items()]
    return "\n".join([HEADER, *sections])


def main(arguments):
    if not arguments:
        NOTICES.write_text(notices(), encoding="utf-8", newline="\n")
    elif arguments != ["--check"]:
        raise SystemExit(__doc__)
    elif not NOTICES.exists() or NOTICES.read_text(encoding="utf-8") != notices():
        raise SystemExit(f"{NOTICES.name} does not match Cargo.lock; run tools/licenses.py")


if __name__ == "__main__":
    main(sys.argv[1:])

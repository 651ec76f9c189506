"""Values as JSON and arrays. Every JSON object has one key that says what it stands for."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..support.ragged import Chunks
from .archive import Archive


@dataclass(frozen=True)
class Saved:
    """An estimator as a file describes it. One that is only a parameter has no `state`."""

    name: str
    params: dict[str, Any]
    state: dict[str, Any] | None


def encode(saved: Saved) -> tuple[Any, dict[str, list[NDArray[Any]]]]:
    """The header's description of a model, and the members that it names."""
    members: dict[str, list[NDArray[Any]]] = {}

    def member(parts: list[NDArray[Any]]) -> str:
        name = str(len(members))
        members[name] = parts
        return name

    def chunks(parts: list[NDArray[Any]]) -> dict[str, Any]:
        # Float32 and float64 go to members of their own, so that each chunk keeps its type.
        types = sorted({part.dtype.name for part in parts})
        return {
            "members": [member([p for p in parts if p.dtype.name == name]) for name in types],
            "member_of": member([np.array([types.index(part.dtype.name) for part in parts])]),
            "lengths": member([np.array([len(part) for part in parts])]),
        }

    def estimator(model: Saved) -> dict[str, Any]:
        description = {"class": model.name, "params": value(model.params)}
        return description if model.state is None else description | {"state": value(model.state)}

    def value(given: Any) -> Any:
        match given:
            case np.generic():
                return given.item()
            case None | bool() | int() | float() | str():
                return given
            case os.PathLike():
                return os.fspath(given)
            case list():
                return [value(item) for item in given]
            case tuple():
                return {"tuple": value(list(given))}
            case dict():
                return {"dict": {key: value(item) for key, item in given.items()}}
            case np.ndarray() if given.dtype == object:
                return {"objects": value(given.tolist())}
            case np.ndarray() if given.dtype.kind in "biufU":
                return {"array": member([given])}
            case Chunks():
                return {"chunks": chunks(list(given.parts))}
            case Saved():
                return {"estimator": estimator(given)}
        raise ValueError(f"cannot save {given!r}; use a number or text for that parameter")

    return estimator(saved), members


def decode(archive: Archive) -> Saved:
    """Undoes `encode`, for a file of any version."""

    def chunks(description: dict[str, Any]) -> Chunks:
        member_of = archive.read(description["member_of"])
        lengths = archive.read(description["lengths"])
        readers = [
            iter(list(archive.read_parts(name, lengths[member_of == index].tolist())))
            for index, name in enumerate(description["members"])
        ]
        return Chunks([next(readers[index], np.empty(0)) for index in member_of.tolist()])

    def estimator(description: dict[str, Any]) -> Saved:
        if "steps" in description:
            # Version 1 wrote a fitted pipeline in a form of its own.
            steps = [(name, estimator(step)) for name, step in description["steps"]]
            return Saved(description["class"], {}, {"steps": steps})
        state = value(description["state"]) if "state" in description else None
        return Saved(description["class"], value(description["params"]), state)

    def value(given: Any) -> Any:
        match given:
            case list():
                return [value(item) for item in given]
            case {"tuple": items}:
                return tuple(value(items))
            case {"dict": items}:
                return {key: value(item) for key, item in items.items()}
            case {"objects": items}:
                return np.array(value(items), dtype=object)
            case {"array": name}:
                return archive.read(name)
            case {"chunks": description}:
                return chunks(description)
            case {"estimator": description}:
                return estimator(description)
            case dict():
                raise ValueError(f"its header has an entry of kind {list(given)}")
        return given

    return estimator(archive.model)

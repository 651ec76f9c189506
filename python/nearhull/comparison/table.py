"""The result of `compare`, as a list and as a table."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import NamedTuple


class Score(NamedTuple):
    """How one classifier did.

    Attributes
    ----------
    method : str
        For nearhull's classifiers, the code that makes it.
    accuracy, spread : float
        The score, which by default is the balanced accuracy from 0 to 1, and its standard
        deviation over the folds.
    seconds_per_query : float
    """

    method: str
    accuracy: float
    spread: float
    seconds_per_query: float


class Comparison(list[Score]):
    """A list of `Score`, best first. It prints as a table, and ``pandas.DataFrame`` takes it.

    Parameters
    ----------
    scores : iterable of Score, default=()
    scoring : str, default="accuracy"
        The name of what was scored.
    left_out : dict, default=None
        For each method that has no score, the reason.

    Attributes
    ----------
    scoring : str
    left_out : dict
    """

    def __init__(
        self,
        scores: Iterable[Score] = (),
        scoring: str = "accuracy",
        left_out: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(scores)
        self.scoring = scoring
        self.left_out = dict(left_out or {})

    def _cells(self) -> list[tuple[str, str, str]]:
        form = ".1%" if self.scoring.endswith("accuracy") else ".3f"
        rows = (
            (
                row.method,
                f"{row.accuracy:{form}} +- {row.spread:{form}}",
                f"{1e3 * row.seconds_per_query:.3f}",
            )
            for row in self
        )
        return [("method", self.scoring.replace("_", " "), "ms a query"), *rows]

    def _notes(self) -> list[str]:
        return [f"Left out: {method} {reason}." for method, reason in self.left_out.items()]

    def __repr__(self) -> str:
        width = max(len(cells[0]) for cells in self._cells())
        lines = [
            f"{method:<{width}}  {score:>17}  {time:>10}" for method, score, time in self._cells()
        ]
        return "\n".join(lines + self._notes())

    def _repr_html_(self) -> str:
        tags = ["th", *["td"] * len(self)]
        rows = (
            "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)
            for tag, cells in zip(tags, self._cells(), strict=True)
        )
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>" + notes

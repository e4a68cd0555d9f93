"""The page's text and tables for each bound."""

from collections.abc import Iterator
from dataclasses import dataclass

from mnobench.results.boards import Board
from mnobench.results.bounds.explanations import claim, findings, meaning
from mnobench.results.bounds.tables import by_bound, term_value
from mnobench.results.bounds.verdict import is_contradicted
from mnobench.results.captions import new_samples
from mnobench.results.components import estimator_of
from mnobench.results.store import slug
from mnobench.results.tables.layout import Table, Value
from mnobench.results.text import counted, listed, number, upper_limit
from mnobench.results.variants import grouped
from mnobench.storage.records import BoundRecord


@dataclass(frozen=True)
class BoundSection:
    """One bound on one data set."""

    board: Board
    name: str
    bounds: dict[str, BoundRecord]
    """Each model's bound, from its worst seed."""

    @property
    def summary(self) -> str:
        bounds = self.bounds.values()
        counts = {
            "vacuous": sum(bool(bound.vacuous) for bound in bounds),
            "contradicted": sum(map(is_contradicted, bounds)),
        }
        kinds = listed((bound.kind or "bound" for bound in bounds), "or")
        said = (f"{word} for {count}" for word, count in counts.items() if count)
        return ", ".join([f"{kinds} for {counted(len(bounds), 'model')}", *said])

    @property
    def origin(self) -> str:
        root, _, form = self.name.partition(":")
        sources = listed(bound.source for bound in self.bounds.values() if bound.source)
        if form:
            return f"Another result of the bound {root}."
        said = estimator_of(next(iter(self.bounds.values()))).summary
        return said if sources in said else f"{said} Based on {sources}."

    def _shared(self, texts: dict[str, list[str]]) -> Iterator[str]:
        """Yield each distinct text, naming its models unless it applies to all."""
        models = grouped((text, model) for model, own in texts.items() for text in own)
        for text, names in models.items():
            yield text if len(names) == len(self.bounds) else f"{text} ({listed(names)})"

    @property
    def claims(self) -> list[str]:
        samples = new_samples(self.board.cells)
        return [*self._shared({m: [claim(b, samples)] for m, b in self.bounds.items()})]

    @property
    def assumptions(self) -> list[str]:
        return [*self._shared({m: b.assumptions for m, b in self.bounds.items()})]

    @property
    def findings(self) -> dict[str, str]:
        return {model: " ".join(findings(bound)) for model, bound in self.bounds.items()}

    @property
    def _stem(self) -> str:
        return f"{slug(self.board.dataset)}.bound.{slug(self.name)}"

    def coverage(self) -> Iterator[Table]:
        """For a prediction band, a table of its promised and its measured coverage."""
        bands = {m: b for m, b in self.bounds.items() if b.quantity == "miss"}
        if bands:
            yield Table(
                name=f"{self._stem}.coverage",
                title=f"{self.board.dataset}: how often {self.name} contains the truth",
                header=["model", "promised", "on the test", "standard error"],
                rows=[
                    [
                        model,
                        _percent(1 - 10 ** min(bound.log10_value or 0, 0)),
                        _percent(None if bound.measured is None else 1 - bound.measured),
                        _percent(bound.measured_stderr, 2),
                    ]
                    for model, bound in bands.items()
                ],
            )

    @property
    def terms(self) -> Table:
        bounds = self.bounds.values()
        meanings = {term: meaning(bound, term) for bound in bounds for term in bound.terms}
        rows = [
            ("value", "the bound", [upper_limit(bound.log10_value) for bound in bounds]),
            ("measured", "what it bounds, as measured", [number(b.measured) for b in bounds]),
            ("+/-", "the standard error of that", [number(b.measured_stderr) for b in bounds]),
        ]
        for term, words in meanings.items():
            values = [term_value(b.terms[term]) if term in b.terms else "-" for b in bounds]
            rows.append((term, words, values))
        return Table(
            name=f"{self._stem}.terms",
            title=f"{self.board.dataset}: the terms of {self.name}",
            header=["term", "meaning", *self.bounds],
            rows=[[name, words, *map(Value, values)] for name, words, values in rows],
        )


def _percent(share: float | None, digits: int = 4) -> Value:
    return Value("-" if share is None else f"{100 * share:.{digits}g}%")


def bound_sections(board: Board) -> list[BoundSection]:
    """A section for each bound, followed by its other forms, such as `covering:floor`."""
    groups = by_bound(board)
    roots = list(dict.fromkeys(name.partition(":")[0] for name in groups))
    names = sorted(groups, key=lambda name: (roots.index(name.partition(":")[0]), ":" in name))
    return [BoundSection(board, name, groups[name]) for name in names]

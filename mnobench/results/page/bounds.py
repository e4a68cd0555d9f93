"""The page's text and tables for each bound."""

from collections.abc import Iterator
from dataclasses import dataclass

from mnobench.results.boards import Board
from mnobench.results.bounds.explanations import claim, findings, meaning
from mnobench.results.bounds.tables import by_bound, term_value
from mnobench.results.bounds.verdict import is_contradicted, is_weak
from mnobench.results.captions import new_samples
from mnobench.results.components import estimator_of
from mnobench.results.store import slug
from mnobench.results.tables.layout import Table, Value
from mnobench.results.text import counted, listed, number, upper_limit
from mnobench.results.variants import grouped
from mnobench.storage.records import BoundRecord

# What the part of a shipped bound's name after the colon stands for.
_FORMS = {
    "expectation": "on average over training sets, in place of with a confidence",
    "floor": "as the least value that Theorem 3.5 of [WS] could give at these sizes",
    "recount": "with each network counted once, in place of once for each product",
    "rademacher": "for the complexity of the model class alone, which is one of its parts",
    "printed": "exactly as the paper prints it",
    "planted": "on a made-up target, for which the best comparable function is known",
    "eq14": "for the complexity of the model class, by equation 14 of [MDNP]",
    "own": "for the interval that the model predicts itself",
}
_WIDTHS = {"test_half_width": "mean half-width", "share_of_peak": "half-width / peak"}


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
            "weak": sum(map(is_weak, bounds)),
            "contradicted": sum(map(is_contradicted, bounds)),
        }
        kinds = listed((bound.kind or "bound" for bound in bounds), "or")
        said = (f"{word} for {count}" for word, count in counts.items() if count)
        return ", ".join([f"{kinds} for {counted(len(bounds), 'model')}", *said])

    @property
    def is_shipped(self) -> bool:
        return not any(bound.from_plugin for bound in self.bounds.values())

    @property
    def origin(self) -> str:
        root, _, form = self.name.partition(":")
        sources = listed(bound.source for bound in self.bounds.values() if bound.source)
        said = estimator_of(next(iter(self.bounds.values()))).summary
        if form:
            how = _FORMS.get(form) if self.is_shipped else None
            return f"The bound {root}, {how or f'in its form {form}'}. {said}".rstrip()
        return said if sources in said else f"{said} Based on {sources}."

    def _shared(self, texts: dict[str, list[str]]) -> Iterator[str]:
        """Yield each distinct text, naming its models unless it applies to all."""
        models = grouped((text, model) for model, own in texts.items() for text in own)
        for text, names in models.items():
            yield text if len(names) == len(self.bounds) else f"{text} ({listed(names)})"

    @property
    def claims(self) -> Iterator[str]:
        """Each kind of claim, in the numbers of the first model that makes it."""
        samples = new_samples(self.board.cells)
        said = {model: claim(bound, samples) for model, bound in self.bounds.items()}
        blank = {m: b.model_copy(update={"log10_value": None}) for m, b in self.bounds.items()}
        for first, *others in grouped((claim(b), model) for model, b in blank.items()).values():
            if any(said[model] != said[first] for model in others):
                yield f"{said[first]} That is for {first}; each model's value is given below."
            else:
                yield from self._shared({model: [said[model]] for model in (first, *others)})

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
        widths = [term for term in _WIDTHS if any(term in b.terms for b in bands.values())]
        if bands:
            yield Table(
                name=f"{self._stem}.coverage",
                title=f"{self.board.dataset}: how often {self.name} contains the truth",
                header=[
                    "model",
                    "promised",
                    "on the test",
                    "standard error",
                    *map(_WIDTHS.__getitem__, widths),
                ],
                rows=[
                    [
                        model,
                        _percent(1 - 10 ** min(bound.log10_value or 0, 0)),
                        _percent(None if bound.measured is None else 1 - bound.measured),
                        _percent(bound.measured_stderr, 2),
                        *(Value(number(bound.terms.get(term))) for term in widths),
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

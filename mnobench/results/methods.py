"""Writes the methods paragraph of a run, with its references."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from mnobench.citations import PAPERS, Citation
from mnobench.results import captions
from mnobench.results.boards import Board
from mnobench.results.captions import new_samples, recipe
from mnobench.results.components import component_of, estimator_of
from mnobench.results.history import OWN, quantity, with_settings
from mnobench.results.tables.published import published
from mnobench.results.text import counted, latex, latex_prose, listed, markdown, wrap
from mnobench.results.uncertainty.differences import describe_test
from mnobench.results.uncertainty.noise import same_test
from mnobench.results.variants import grouped
from mnobench.storage.records import BoundRecord, Record, section

Piece = str | Citation
_WITH_BIBTEX = (
    "% If your paper uses BibTeX, delete this list: --output FILE.bib writes its entries."
)


@dataclass(frozen=True)
class Methods:
    pieces: Sequence[Piece]
    """The paragraph, as text interleaved with the works to cite."""

    @property
    def works(self) -> list[Citation]:
        return list({p.key: p for p in self.pieces if isinstance(p, Citation)}.values())

    @property
    def references(self) -> list[str]:
        return [f"[{index}] {work}" for index, work in enumerate(self.works, start=1)]

    @property
    def paragraph(self) -> str:
        keys = [work.key for work in self.works]
        return self._joined(str, lambda work: f" [{keys.index(work.key) + 1}]")

    def _joined(self, text: Callable[[str], str], cite: Callable[[Citation], str]) -> str:
        return "".join(cite(p) if isinstance(p, Citation) else text(p) for p in self.pieces).strip()

    def as_text(self) -> str:
        references = "\n".join(map(wrap, self.references))
        return f"{wrap(self.paragraph)}\n\n{references}".rstrip() + "\n"

    def as_bibtex(self) -> str:
        return "".join(f"{_bibtex(work)}\n\n" for work in self.works).removesuffix("\n")

    def as_markdown(self) -> str:
        listing = [f"```bibtex\n{self.as_bibtex()}```"] if self.works else []
        return "\n\n".join([*map(markdown, [self.paragraph, *self.references]), *listing]) + "\n"

    def as_latex(self) -> str:
        lines = [self._joined(latex_prose, lambda work: rf"~\cite{{{work.key}}}")]
        if items := [rf"\bibitem{{{work.key}}} {latex(str(work))}" for work in self.works]:
            lines += ["", _WITH_BIBTEX, r"\begin{thebibliography}{99}"]
            lines += [*items, r"\end{thebibliography}"]
        return "\n".join(lines) + "\n"


def _bibtex(work: Citation) -> str:
    # BibTeX counts bytes, and takes a command as one letter only if braces surround it.
    authors = re.sub(r"[^ -~]|[#$%&_]", lambda letter: f"{{{latex(letter[0])}}}", work.authors)
    fields = {
        "author": authors.replace(", ", " and "),
        "title": f"{{{latex(work.title)}}}",
        "howpublished": latex(work.venue),
        "year": work.year,
    }
    lines = (f"  {name} = {{{value}}}," for name, value in fields.items() if value)
    return "\n".join([f"@misc{{{work.key},", *lines, "}"])


def _cited(uses: Iterable[tuple[str, Sequence[Citation]]], last: str = "and") -> list[Piece]:
    """List the distinct names as "a [1], b and c [2]", each with the works that its uses cite."""
    pieces: list[Piece] = []
    for place, name in enumerate(works := grouped(uses), start=1):
        pieces += [(f" {last} " if place == len(works) else ", ") + name if pieces else name]
        pieces += dict.fromkeys(work for citations in works[name] for work in citations)
    return pieces


def _use(cell: Record, kind: str, value: object) -> tuple[str, Sequence[Citation]]:
    """The text and the citations of a component, given by name or as `{name, settings}`."""
    name = value.get("name") if isinstance(value, dict) else value
    return with_settings(value), component_of(cell, kind, str(name)).citations


def methods(boards: Sequence[Board]) -> Methods:
    rows = [row for board in boards for row in board.rows if row.finished]
    cells = [cell for row in rows for cell in row.finished]
    if not cells:
        return Methods(["No model finished."])
    versions = [section(cell.provenance, "versions").get("mnobench") for cell in cells]
    families = _cited(_use(cell, "family", cell.family) for cell in cells if cell.family)
    budgets = (
        captions.data_budget(boards),
        captions.tested_on(cells),
        captions.training_budget(rows),
    )
    pieces: list[Piece] = [
        f"We ran {counted(len({row.model for row in rows}), 'model')} on "
        f"{counted(sum(any(row.finished for row in b.rows) for b in boards), 'data set')}",
        *([" (from ", *families, ")"] if families else []),
        f" with mnobench {listed(filter(None, versions))}".rstrip()
        + f", on {captions.seed_count(rows)} each. ",
        *_models(cells),
        *(f"{text} " for text in budgets if text),
        *_training([cell for cell in cells if cell.steps]),
        *_scoring(boards, cells),
        *_bounds(cells),
    ]
    if any(board.ranked[1:] for board in boards):
        pieces.append(f"{describe_test(rows)} ")
    if sources := [quoted.source.rstrip(".") for quoted in map(published, boards) if quoted]:
        pieces.append(f"Published figures are quoted from {listed(sources)}.")
    return Methods(pieces)


def _models(cells: Sequence[Record]) -> Iterator[Piece]:
    fitted = [cell for cell in cells if cell.architecture and not cell.brought]
    if fitted:
        several = len({cell.architecture for cell in fitted}) > 1
        yield "The architectures are " if several else "The architecture is "
        yield from (*_cited(_use(c, "architecture", c.architecture) for c in fitted), ". ")
    if brought := listed(cell.model for cell in cells if cell.brought):
        yield f"These models were trained outside the benchmark, and only scored by it: {brought}. "
    if tuned := listed(f"{c.model} from {c.parent.name}" for c in cells if c.parent):
        yield f"These models started from another model's weights: {tuned}. "


def _training(cells: Sequence[Record]) -> Iterator[Piece]:
    """Describe the recipe of the shared trainer, and name the models that departed from it."""
    shared = [cell for cell in cells if quantity(cell, "validation") != OWN and recipe(cell)]

    def used(key: str) -> list[Piece]:
        """The values of a key. `optimizer` and `loss` are also the kinds of their components."""
        uses = (_use(c, key, recipe(c)[key]) for c in shared if key in recipe(c))
        return _cited(uses, "or")

    if optimizers := used("optimizer"):
        yield from ("Gradient descent used the optimizer ", *optimizers)
        yield from (", a peak learning rate of ", *used("lr"))
        yield from (", batches of at most ", *used("batch"), " functions and the loss ")
        yield from (*used("loss"), ", and kept the weights that did best on validation data. ")
    if own := listed(cell.model for cell in shared if recipe(cell).get("unsolved")):
        yield f"These models added a loss on inputs that had no solution: {own}. "
    if own := listed(cell.model for cell in shared if quantity(cell, "train") == OWN):
        yield f"In place of that loss, {own} minimised an objective of its own. "
    if own := listed(cell.model for cell in cells if quantity(cell, "validation") == OWN):
        yield f"These models used their own training loop: {own}. "


def _scoring(boards: Sequence[Board], cells: Sequence[Record]) -> Iterator[Piece]:
    uses = []
    for board in sorted(boards, key=lambda board: board.metric):
        metric = component_of(board.cells[0], "metric", board.metric)
        meaning = metric.terms.get(board.metric)
        uses.append((board.metric + f" ({meaning})" * bool(meaning), metric.citations))
    yield from ("Models are ranked by ", *_cited(uses, "or"))
    units = listed((cell.unit for cell in cells), "or")
    yield f". The data are split by {units}, and "
    if all(same_test(*([cell] for cell in board.cells)) for board in boards):
        yield "all models and seeds share each test set. "
    else:
        yield "each model is scored on those test samples that are new to it. "
    if folded := listed(f"{cell.dataset} ({cell.folds} folds)" for cell in cells if cell.folds):
        yield f"On {folded}, errors are estimates by cross-validation, and not certificates. "
    if failing := listed(cell.dataset for cell in cells if cell.failed_samples is not None):
        yield f"Results on {failing} cover only inputs on which the solver succeeds. "


def _bound_use(cell: Record, bound: BoundRecord) -> tuple[str, Sequence[Citation]]:
    label = bound.name.partition(":")[0]
    settings = section(section(cell.settings, "bounds"), label).items()
    return label, [work for work in estimator_of(bound).citations if work.when.items() <= settings]


def _bounds(cells: Sequence[Record]) -> Iterator[Piece]:
    certificates = [(cell, cell.certificate) for cell in cells if cell.certificate]
    if certificates:
        delta = max(bound.delta or 0 for _, bound in certificates)
        yield (
            f"A certified error bounds, with {100 * (1 - delta):g}% confidence, the mean relative "
            f"L2 error on {new_samples(cells)}, each capped at 1. It comes from the bound "
        )
        yield from _cited(((b.name, _bound_use(c, b)[1]) for c, b in certificates), "or")
        yield ". "
    computed = [(cell, bound) for cell in cells for bound in cell.bounds if bound.status == "ok"]
    for tag, work in PAPERS.items():
        if names := listed(b.name.split(":")[0] for _, b in computed if tag in (b.source or "")):
            yield from (f"We also evaluated {names}, which mnobench adapts from", work, ". ")
    cited = {work for use in certificates for work in _bound_use(*use)[1]}
    uses = (_bound_use(cell, bound) for cell, bound in computed)
    if others := _cited(use for use in uses if not cited.issuperset(use[1])):
        yield from ("We also evaluated ", *others, ". ")

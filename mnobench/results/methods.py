"""Writes the methods paragraph of a run, with its references."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from mnobench.results import citations
from mnobench.results.boards import Board
from mnobench.results.captions import (
    data_budget,
    new_samples,
    recipe,
    seed_count,
    tested_on,
    took_steps,
    training_budget,
)
from mnobench.results.citations import Work
from mnobench.results.history import OWN, quantity
from mnobench.results.tables.published import published
from mnobench.results.text import counted, latex, latex_prose, listed, markdown, setting, wrap
from mnobench.results.uncertainty.differences import describe_test
from mnobench.results.uncertainty.noise import same_test
from mnobench.storage.records import Record, section

Piece = str | Work
_WITH_BIBTEX = (
    "% If your paper uses BibTeX, delete this list: --output FILE.bib writes its entries."
)
_METRICS = {
    "rel_l2": "the relative L2 error, averaged over the test functions",
    "mse": "the mean squared error",
    "rollout": "the geometric mean, over the steps of a rollout, of the mean relative L2 error",
}


@dataclass(frozen=True)
class Methods:
    pieces: Sequence[Piece]
    """The paragraph, as text interleaved with the works to cite."""

    @property
    def works(self) -> list[Work]:
        return list(dict.fromkeys(piece for piece in self.pieces if isinstance(piece, Work)))

    @property
    def references(self) -> list[str]:
        return [f"[{index}] {work}" for index, work in enumerate(self.works, start=1)]

    @property
    def paragraph(self) -> str:
        return self._joined(str, lambda work: f" [{self.works.index(work) + 1}]")

    def _joined(self, text: Callable[[str], str], cite: Callable[[Work], str]) -> str:
        return "".join(cite(p) if isinstance(p, Work) else text(p) for p in self.pieces).strip()

    def as_text(self) -> str:
        references = "\n".join(map(wrap, self.references))
        return f"{wrap(self.paragraph)}\n\n{references}".rstrip() + "\n"

    def as_bibtex(self) -> str:
        return "".join(f"{work.bibtex}\n\n" for work in self.works).removesuffix("\n")

    def as_markdown(self) -> str:
        listing = [f"```bibtex\n{self.as_bibtex()}```"] if self.works else []
        return "\n\n".join([*map(markdown, [self.paragraph, *self.references]), *listing]) + "\n"

    def as_latex(self) -> str:
        lines = [self._joined(latex_prose, lambda work: rf"~\cite{{{work.key}}}")]
        if items := [rf"\bibitem{{{work.key}}} {latex(str(work))}" for work in self.works]:
            lines += [
                "",
                _WITH_BIBTEX,
                r"\begin{thebibliography}{99}",
                *items,
                r"\end{thebibliography}",
            ]
        return "\n".join(lines) + "\n"


def methods(boards: Sequence[Board]) -> Methods:
    rows = [row for board in boards for row in board.rows if row.finished]
    cells = [cell for row in rows for cell in row.finished]
    if not cells:
        return Methods(["No model finished."])
    versions = [section(cell.provenance, "versions").get("mnobench") for cell in cells]
    families = listed(cell.family for cell in cells if cell.family)
    pieces: list[Piece] = [
        f"We ran {counted(len({row.model for row in rows}), 'model')} on "
        f"{counted(sum(any(row.finished for row in b.rows) for b in boards), 'data set')}"
        + f" (from {families})" * bool(families)
        + f" with mnobench {listed(filter(None, versions))}".rstrip()
        + f", on {seed_count(rows)} each. ",
        *_models(cells),
        *(
            f"{text} "
            for text in (data_budget(boards), tested_on(cells), training_budget(rows))
            if text
        ),
        *_training([cell for cell in cells if took_steps(cell)]),
        *_scoring(boards, cells),
        *_bounds(cells),
    ]
    if any(board.ranked[1:] for board in boards):
        pieces.append(f"{describe_test(rows)} ")
    if sources := [quoted.source.rstrip(".") for quoted in map(published, boards) if quoted]:
        pieces.append(f"Published figures are quoted from {listed(sources)}.")
    return Methods(pieces)


def _models(cells: Sequence[Record]) -> Iterator[Piece]:
    names = list(dict.fromkeys(c.architecture for c in cells if c.architecture and not c.brought))
    own = {cell.architecture for cell in cells if cell.from_plugin}
    for index, name in enumerate(names):
        opening = "The architectures are " if names[1:] else "The architecture is "
        yield (opening if not index else " and " if name == names[-1] else ", ") + name
        if name in citations.ARCHITECTURES and name not in own:
            yield citations.ARCHITECTURES[name]
    yield ". " * bool(names)
    if brought := listed(cell.model for cell in cells if cell.brought):
        yield f"These models were trained outside the benchmark, and only scored by it: {brought}. "
    if tuned := listed(f"{c.model} from {c.parent.name}" for c in cells if c.parent):
        yield f"These models started from another model's weights: {tuned}. "


def _training(cells: Sequence[Record]) -> Iterator[Piece]:
    """Describe the recipe of the shared trainer, and name the models that departed from it."""
    own_loop = [cell for cell in cells if quantity(cell, "validation") == OWN]
    shared = [cell for cell in cells if quantity(cell, "validation") != OWN and recipe(cell)]

    def used(key: str) -> str:
        return listed((setting(recipe(c)[key]) for c in shared if key in recipe(c)), "or")

    if optimizers := used("optimizer"):
        yield f"Gradient descent used the optimizer {optimizers}"
        if any(recipe(cell).get("optimizer") == "soap" for cell in shared):
            yield citations.SOAP
        yield (
            f", a peak learning rate of {used('lr')}, batches of at most {used('batch')} functions "
            f"and the loss {used('loss')}, and kept the weights that did best on validation data. "
        )
    if own := listed(cell.model for cell in shared if quantity(cell, "train") == OWN):
        yield f"In place of that loss, {own} minimised an objective of its own. "
    if own_loop:
        yield (
            "These models used their own training loop: "
            f"{listed(cell.model for cell in own_loop)}. "
        )


def _scoring(boards: Sequence[Board], cells: Sequence[Record]) -> Iterator[Piece]:
    metrics = sorted({board.metric for board in boards}, key=lambda m: (m == "rollout", m))
    said = (f"{name} ({_METRICS[name]})" if name in _METRICS else name for name in metrics)
    yield f"Models are ranked by {listed(said, 'or')}"
    if "rollout" in metrics:
        yield citations.APEBENCH
    units = listed((cell.unit for cell in cells), "or")
    yield f". The data are split by {units}, and "
    if all(same_test(*([cell] for cell in board.cells)) for board in boards):
        yield "all models and seeds share each test set. "
    else:
        yield "each model is scored on those test samples that are new to it. "


def _bounds(cells: Sequence[Record]) -> Iterator[Piece]:
    certificates = [(cell, cell.certificate) for cell in cells if cell.certificate]
    if certificates:
        delta = max(bound.delta or 0 for _, bound in certificates)
        yield (
            (
                f"A certified error bounds, with {100 * (1 - delta):g}% confidence, the mean "
                f"relative L2 error on {new_samples(cells)}, each capped at 1. It comes from the "
                "bound "
            )
            + listed((bound.name for _, bound in certificates), "or")
        )
        used = (section(section(c.settings, "bounds"), bound.name) for c, bound in certificates)
        if any(settings.get("method") == "betting" for settings in used):
            yield citations.BETTING
        yield ". "
    for tag, work in citations.PAPERS.items():
        bounds = (b for cell in cells for b in cell.bounds if b.status == "ok")
        if names := listed(b.name.split(":")[0] for b in bounds if tag in (b.source or "")):
            yield from (f"We also evaluated {names}, which mnobench adapts from", work, ". ")

"""Every bound of every model, with its terms, for a terminal and for Markdown."""

import textwrap
from collections.abc import Iterator, Sequence

from mnobench.results.boards import Board, Row
from mnobench.results.bounds.verdict import WEAK, is_contradicted, shown_verdict
from mnobench.results.captions import heading, new_samples
from mnobench.results.tables.layout import bullets, pipe_table
from mnobench.results.text import WIDTH, magnitude, markdown, number, printable, upper_limit, wrap
from mnobench.results.variants import grouped
from mnobench.storage.records import BoundRecord

_COLUMNS = {
    "bound": "<16",
    "kind": "<11",
    "of": "<15",
    "value": ">9",
    "measured": ">9",
    "+/-": ">7",
    "tight": ">9",
    "verdict": "<8",
}
_LEGEND = (
    "kind: a certificate holds with the suite's confidence, and an expectation holds on average "
    "over training sets. A diagnostic or a calculator guarantees nothing about the risk.",
    "of: what is bounded. The name of a loss stands for its mean on {}, and miss for "
    "the share of cases outside a band. tight: value / measured. +/-: the standard error of the "
    "measurement. With several seeds, the worst is shown.",
    "verdict: a vacuous bound guarantees nothing. A value below its measurement is marked noise "
    f"if chance explains that, and contradicted otherwise. {WEAK}",
)


def bound_legend(boards: Sequence[Board]) -> list[str]:
    samples = new_samples([cell for board in boards for cell in board.cells])
    return [line.format(samples) for line in _LEGEND]


def worst_bounds(row: Row) -> list[BoundRecord]:
    """Each bound that was computed, from the seed on which it is worst."""
    seeds = grouped((b.name, b) for cell in row.cells for b in cell.bounds if b.status == "ok")
    return [
        max(bounds, key=lambda b: (is_contradicted(b), b.log10_value or 0, b.measured or 0))
        for bounds in seeds.values()
    ]


def by_bound(board: Board) -> dict[str, dict[str, BoundRecord]]:
    """The worst seed of each bound, by its name and then by model."""
    groups = grouped((b.name, (row.model, b)) for row in board.rows for b in worst_bounds(row))
    return {name: dict(bounds) for name, bounds in groups.items()}


def bounded(bound: BoundRecord) -> str:
    """A short name for what the bound bounds. A risk is named by its loss."""
    if bound.quantity == "rademacher" and bound.loss:
        return "loss rademacher"
    if bound.quantity == "quantile" and bound.share:
        return f"{bound.loss} of {100 * bound.share:g}%"
    return (bound.loss if bound.quantity == "risk" else bound.quantity) or "-"


def bound_fields(bound: BoundRecord) -> list[str]:
    return [
        bound.name,
        bound.kind or "-",
        bounded(bound),
        upper_limit(bound.log10_value),
        number(bound.measured),
        "-" if bound.measured_stderr is None else f"{bound.measured_stderr:.2g}",
        magnitude(bound.log10_tightness),
        shown_verdict(bound),
    ]


def term_value(value: float) -> str:
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e9 else number(value)


def terms(bound: BoundRecord) -> str:
    return ", ".join(f"{name}={term_value(value)}" for name, value in bound.terms.items())


def bound_notes(row: Row) -> Iterator[str]:
    """Notes on a model's bounds: which are missing and why, and which cover another predictor."""
    names: dict[str, list[str]] = {}
    for cell in row.cells:
        if cell.status != "ok":
            names.setdefault(f"{cell.status}: {cell.reason}", []).append(f"seed {cell.seed}")
        for bound in cell.bounds:
            said = [f"{bound.status}: {bound.reason}"] if bound.status != "ok" else []
            said += [] if bound.own_model else ["is about another predictor than the one scored"]
            for note in said:
                names.setdefault(note, []).append(bound.name)
    if not any(cell.bounds for cell in row.cells) and not names:
        yield "No bounds were run."
    for note, subjects in names.items():
        yield f"{', '.join(dict.fromkeys(subjects))} {note}"


def assumptions(board: Board) -> Iterator[str]:
    worst = (bound for row in board.rows for bound in worst_bounds(row))
    for note, bounds in grouped((text, b.name) for b in worst for text in b.assumptions).items():
        # Leave out `covering:floor` and the like where `covering` itself is named.
        named = [name for name in bounds if name.rpartition(":")[0] not in bounds]
        yield f"{note} ({', '.join(dict.fromkeys(named))})"


def _line(fields: Sequence[str]) -> str:
    cells = zip(fields, _COLUMNS.values(), strict=True)
    return "  ".join(format(printable(text), layout) for text, layout in cells).rstrip()


def _indented(text: str, indent: int) -> str:
    margin = " " * indent
    wrapper = textwrap.TextWrapper(WIDTH, margin, margin + "  ", break_on_hyphens=False)
    return wrapper.fill(printable(text))


def _table_rows(row: Row) -> Iterator[str]:
    parent = None
    for bound in worst_bounds(row):
        name, *fields = bound_fields(bound)
        if parent and name.startswith(f"{parent}:"):
            name = f"  {name.removeprefix(parent)}"
        else:
            parent = name
        if len(name) > 16:
            yield wrap(name)
            name = ""
        if len(fields[1]) > 15:
            yield wrap(f"{printable(name):<16}  {fields[0]:<11}  {fields[1]}")
            name, fields[:2] = "", ["", ""]
        line = _line([name, *fields])
        yield line if len(line) <= WIDTH else wrap(line)
        if bound.terms:
            loosest = f"loosest: {bound.dominant}; " if bound.dominant else ""
            yield _indented(loosest + terms(bound), 6)


def bounds_as_table(boards: Sequence[Board]) -> str:
    blocks = []
    for board in boards:
        blocks.append(wrap(heading(board)))
        for row in board.rows:
            rows = list(_table_rows(row))
            header = [_line(list(_COLUMNS)), "-" * 98] if rows else []
            notes = map(wrap, bound_notes(row))
            blocks.append("\n".join([wrap(row.model), *header, *rows, *notes]))
        if assumed := [_indented(line, 2) for line in assumptions(board)]:
            blocks.append("\n".join(["Assumptions:", *assumed]))
    return "\n\n".join([*blocks, "\n".join(map(wrap, bound_legend(boards)))]) + "\n"


def bounds_as_markdown(boards: Sequence[Board]) -> str:
    names = [*_COLUMNS, "loosest", "terms"]
    sides = ["right" if _COLUMNS.get(name, "").startswith(">") else "left" for name in names]
    blocks = []
    for board in boards:
        blocks.append(f"### {markdown(heading(board))}")
        for row in board.rows:
            blocks.append(f"#### {markdown(row.model)}")
            rows = [[*bound_fields(b), b.dominant or "-", terms(b)] for b in worst_bounds(row)]
            blocks += [pipe_table(names, rows, sides)] if rows else []
            blocks.append(bullets(bound_notes(row)))
        if assumed := bullets(assumptions(board)):
            blocks += ["#### Assumptions", assumed]
    return "\n\n".join(filter(None, [*blocks, "#### Legend", bullets(bound_legend(boards))])) + "\n"

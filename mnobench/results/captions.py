"""Describes the data and the training that the models were given, for titles and captions."""

from collections.abc import Iterable, Sequence
from typing import Any

from mnobench.results.boards import Board, Row
from mnobench.results.history import with_settings
from mnobench.results.text import counted, listed, spanned
from mnobench.results.variants import grouped
from mnobench.storage.records import Record, section

_UNITS = {"steps": "step", "epochs": "epoch", "seconds": "wall-clock second"}


def extent(values: Iterable[Any], noun: str) -> str:
    """The range of the numbers among `values`, as in "8 to 256 operators", or "" if none."""
    numbers = [value for value in values if isinstance(value, int | float)]
    if not numbers:
        return ""
    ends = (f"{v:,}" if isinstance(v, int) else f"{v:,.4g}" for v in (min(numbers), max(numbers)))
    return f"{spanned(*ends)} {noun}{'s' * (set(numbers) != {1})}"


def seed_count(rows: Iterable[Row]) -> str:
    return extent((len(row.cells) for row in rows), "seed")


def data_budget(boards: Sequence[Board]) -> str:
    """A sentence on the training data, with the range of each size over the data sets."""
    cells = [cell for board in boards for cell in board.cells if cell.n_alpha is not None]
    if not cells:
        return ""
    sizes = {"n_alpha": "operator", "n_u": "function", "n_x": "point"}
    data = " x ".join(
        filter(None, (extent((getattr(c, key) for c in cells), of) for key, of in sizes.items()))
    )
    noises = [cell.noise for cell in cells]
    noise = f", with noise {spanned(f'{min(noises):g}', f'{max(noises):g}')}" * any(noises)
    return f"Training data: {data}{noise}."


def recipe(cell: Record) -> dict[str, Any]:
    return section(cell.settings, "training")


def training_budget(rows: Sequence[Row]) -> str:
    """A sentence on the limits on steps or time, on parameters and on trials."""
    cells = [cell for row in rows for cell in row.finished if not cell.brought]
    limits: dict[str, list[Any]] = {}
    for keys in (recipe(cell) for cell in cells if cell.steps):  # a kernel ignores its recipe
        unit = next((unit for unit in ("seconds", "epochs") if keys.get(unit)), "steps")
        limits.setdefault(unit, []).append(keys.get(unit))
    parts = []
    amounts = (extent(values, _UNITS[key]) for key, values in limits.items())
    if spent := listed(filter(None, amounts), "or"):
        parts.append(f"{spent} for models trained by gradient descent")
    if sizes := extent((cell.parameter_budget for cell in cells), "parameter"):
        over = listed(row.model for row in rows if row.over_budget)
        exceeded = f", exceeded by {over}" if over else ""
        models = {cell.model for cell in cells}
        limited = models - {cell.model for cell in cells if cell.parameter_budget is None}
        share = f" for {len(limited)} of {counted(len(models), 'model')}" * (limited != models)
        parts.append(f"at most {sizes}{share}{exceeded}")
    elif cells:
        parts.append("parameter counts not matched")
    trials = [cell.settings.get("trials") for cell in cells]
    if any(isinstance(count, int) and count > 1 for count in trials):
        parts.append(f"the best of {extent(trials, 'candidate')} on validation data")
    return f"Budget: {'; '.join(parts)}." if parts else ""


def conditions(rows: Sequence[Row]) -> str:
    """The data, sizes and training of some models, to set beside those of a published figure."""
    cells = [cell for row in rows for cell in row.finished]
    functions = extent((c.n_alpha * c.n_u for c in cells if c.n_alpha and c.n_u), "function")
    origin = "from files" if any(c.provenance.get("files") for c in cells) else "generated here"
    used = (recipe(cell).get("optimizer") for cell in cells if cell.steps)
    optimizers = listed(map(with_settings, filter(None, used)))
    facts = [
        functions and f"trained on {functions} {origin}",
        optimizers and f"the optimizer {optimizers}",
        seed_count(rows),
    ]
    return "; ".join([", ".join(filter(None, facts)), *map(_effort, rows)])


def _effort(row: Row) -> str:
    facts = [
        extent((cell.parameters for cell in row.finished), "parameter"),
        extent((cell.steps for cell in row.finished if cell.steps), "step"),
        "trained elsewhere" * row.brought,
    ]
    return ", ".join(filter(None, [row.model, *facts]))


def heading(board: Board) -> str:
    return f"{board.dataset}: {budget(board)}"


def budget(board: Board) -> str:
    """The sizes, noise and split of one data set, the number of seeds and the size of the test."""
    seeds = len({cell.seed for cell in board.cells})
    facts = []
    if cell := next((cell for cell in board.cells if cell.n_alpha is not None), None):
        sizes = ((cell.n_alpha, "operator"), (cell.n_u, "function"), (cell.n_x, "point"))
        facts.append(" x ".join(counted(*size) for size in sizes))
        facts += [f"noise {cell.noise:g}"] if cell.noise else []
        facts.append(f"split by {cell.unit}")
        facts += [f"estimated from {cell.folds} folds"] if cell.folds else []
    facts.append(counted(seeds, "seed"))
    if size := size_of_test(board.cells):
        facts.append(f"test size {size}")
    return ", ".join(facts)


def size_of_test(cells: Iterable[Record]) -> str:
    """The size of the test, as a range if it differs between the cells, or "" if it is unknown."""
    sizes = [cell.n_test for cell in cells if cell.n_test is not None]
    return spanned(f"{min(sizes):,}", f"{max(sizes):,}") if sizes else ""


def tested_on(cells: Sequence[Record]) -> str:
    """A sentence on the size of the tests."""
    sizes = (extent(n, unit) for unit, n in grouped((c.unit, c.n_test) for c in cells).items())
    return f"Test data: {said}." if (said := listed(filter(None, sizes), "or")) else ""


def new_samples(cells: Sequence[Record]) -> str:
    """Name the samples that a certificate covers. For a file, their distribution is unknown."""
    files = [bool(cell.provenance.get("files")) for cell in cells]
    if not any(files):
        return "new samples"
    if all(files) and len({cell.dataset for cell in cells}) == 1:
        return "samples drawn like this file's"
    return "samples drawn like each data set's own"

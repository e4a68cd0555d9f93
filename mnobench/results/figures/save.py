"""Every figure of a report as a file of its own."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from mnobench.atomic import write_atomically
from mnobench.errors import InputError
from mnobench.results.figures.curves import training_curves
from mnobench.results.figures.examples import example_figures
from mnobench.results.figures.strips import bound_figures, errors_figure
from mnobench.results.figures.svg import Colours, Figure, colours
from mnobench.results.figures.sweeps import sweep_figures
from mnobench.results.figures.tradeoff import tradeoffs
from mnobench.results.leaderboard import Board
from mnobench.results.store import slug

_PNG_SCALE = 4  # above 400 dots per inch in a column of a paper


def model_colours(boards: Sequence[Board]) -> Colours:
    """In the order of the suite, so that a model keeps its colour when the ranking changes."""
    rows = (row for board in boards for row in board.rows)
    return colours(row.model for row in sorted(rows, key=lambda row: row.cells[0].position))


def _named_figures(boards: Sequence[Board]) -> Iterator[tuple[str, Figure]]:
    palette = model_colours(boards)
    yield from ((figure.name, figure) for figure in sweep_figures(boards, palette))
    for board in boards:
        for figure in (
            *errors_figure(board),
            *tradeoffs(board, palette),
            *training_curves(board, palette),
            *bound_figures(board),
            *(figure for row in board.rows for figure in example_figures(row)),
        ):
            yield f"{slug(board.dataset)}.{figure.name}", figure


def _converter(suffix: str) -> Callable[[str], bytes]:
    if suffix == "svg":
        return str.encode
    try:
        import vl_convert
    except ImportError:
        raise InputError(
            f'{suffix} figures need an extra: pip install "mnobench[plot]". svg needs none.'
        ) from None
    if suffix == "pdf":
        return vl_convert.svg_to_pdf
    return lambda svg: vl_convert.svg_to_png(svg, scale=_PNG_SCALE)


def save_figures(boards: Sequence[Board], folder: Path, suffix: str) -> int:
    """Writes them as svg, pdf or png, and returns how many."""
    convert, count = _converter(suffix), 0
    for name, figure in _named_figures(boards):
        write_atomically({folder / f"{name}.{suffix}": convert(figure.svg(standalone=True))})
        count += 1
    return count

"""Saves every figure of a report as a file."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import vl_convert

from mnobench.atomic import write_atomically
from mnobench.results.boards import Board, in_suite_order
from mnobench.results.bounds.tables import by_bound
from mnobench.results.figures.bounds import bound_figures
from mnobench.results.figures.chart import INK, Figure, styles
from mnobench.results.figures.curves import failed_curve, training_curves
from mnobench.results.figures.examples import example_figures
from mnobench.results.figures.groups import result_figures, study_figures
from mnobench.results.scaling.fitted import fitted_sweeps
from mnobench.results.store import slug
from mnobench.results.variants import labelled

_PNG_SCALE = 4  # above 400 dots per inch in a column of a paper


def named_figures(boards: Sequence[Board]) -> Iterator[tuple[str, Figure]]:
    palette = styles(in_suite_order(boards))
    for figure in study_figures(boards, fitted_sweeps(boards), palette):
        yield figure.name, figure
    for board in boards:
        for figure in (
            *result_figures(board, palette),
            *training_curves(board, palette),
            *(f for name, of in by_bound(board).items() for f in bound_figures(name, of, palette)),
            *(figure for row in board.rows for figure in example_figures(row)),
            *(figure for cell in labelled(board.cells) for figure in failed_curve(cell)),
        ):
            yield f"{slug(board.dataset)}.{figure.name}", figure


def drawn(figure: Figure, suffix: str = "svg") -> bytes:
    """Render a figure in black on white, as svg, pdf or png."""
    spec = json.loads(figure.json()) | {"background": "white"}
    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]).replace(f'="{INK}"', '="#000"')
    if suffix == "svg":
        return svg.encode()
    return vl_convert.svg_to_pdf(svg) if suffix == "pdf" else vl_convert.svg_to_png(svg, _PNG_SCALE)


def save_figures(boards: Sequence[Board], folder: Path, suffix: str) -> int:
    """Write all figures to a folder, and return their number."""
    figures = list(named_figures(boards))
    for name, figure in figures:
        write_atomically({folder / f"{name}.{suffix}": drawn(figure, suffix)})
    return len(figures)

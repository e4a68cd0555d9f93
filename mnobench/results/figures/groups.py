"""Lists the figures of each section, for both the page and the saved files."""

from collections.abc import Iterator, Sequence

from mnobench.results.boards import Board
from mnobench.results.figures.chart import Figure, Styles
from mnobench.results.figures.strips import errors_figure, physics_figures, ranks_figure
from mnobench.results.figures.studies import (
    dataset_sweep_figures,
    model_sweep_figures,
    transfer_figures,
)
from mnobench.results.figures.sweeps import sweep_figures
from mnobench.results.figures.tasks import (
    noise_figure,
    resolution_figure,
    rollout_figures,
    shots_figure,
)
from mnobench.results.figures.tradeoff import tradeoffs
from mnobench.results.scaling.fitted import Fitted


def study_figures(
    boards: Sequence[Board], fits: Sequence[Fitted], styles: Styles
) -> Iterator[Figure]:
    """The figures that span several data sets."""
    yield from transfer_figures(boards, styles)
    yield from sweep_figures(fits, styles)
    yield from dataset_sweep_figures(boards)


def result_figures(board: Board, styles: Styles) -> Iterator[Figure]:
    """The figures of one data set's test errors."""
    yield from errors_figure(board)
    yield from model_sweep_figures(board)
    yield from rollout_figures(board, styles)
    yield from resolution_figure(board, styles)
    yield from noise_figure(board, styles)
    yield from shots_figure(board, styles)
    yield from physics_figures(board)
    yield from tradeoffs(board, styles)
    yield from ranks_figure(board)

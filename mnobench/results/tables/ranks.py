"""Describes the proven ranks, for the leaderboard and for `report --ranks`."""

from collections.abc import Iterator, Sequence

from mnobench.results.boards import Board, Row
from mnobench.results.captions import heading
from mnobench.results.tables.layout import bullets
from mnobench.results.text import WIDTH, markdown, wrap


def proven_ranks(board: Board, row: Row) -> str:
    ranks = board.separation and board.separation.ranks(row.model)
    return "-".join(map(str, dict.fromkeys(ranks))) if ranks else "-"


def rank_legend(boards: Sequence[Board]) -> Iterator[str]:
    if deltas := [board.separation.delta for board in boards if board.separation]:
        yield (
            f"ranks: by capped error, with {100 * (1 - max(deltas)):g}% joint confidence. They "
            "hold for these fits, not for new seeds."
        )


def separated_pairs(board: Board) -> Iterator[str]:
    """Summarise in one line which pairs of models have a proven order."""
    if (found := board.separation) is None:
        return
    pairs = "; ".join(" and ".join(pair) for pair in found.unresolved)
    every = "the order of every pair of models with ranks is proven"
    every += f", except {pairs}" if pairs else ""
    if not found.proven:
        yield (
            "no pair of models has a proven order: that needs more held-out samples, or larger "
            "differences"
        )
    elif len(every) <= WIDTH:
        yield every
    else:
        total = len(found.unresolved) + len(found.proven)
        yield (
            f"{len(found.proven)} of {total} pairs of models have a proven order; `report "
            "--ranks` lists them"
        )


def rank_lines(board: Board) -> Iterator[str]:
    """A line for each model, with its range of ranks and the models that it is proven to beat."""
    if (found := board.separation) is None:
        yield "No ranks: they need two models with `holdout` on the same seeds, ranked by rel_l2."
        return
    for row in (row for row in board.rows if row.model in found.models):
        model = row.model
        beaten = [m for m in found.models if (model, m) in found.proven]
        unsettled = [a if b == model else b for a, b in found.unresolved if model in (a, b)]
        sides = {"better than": beaten, "no proven order with": unsettled}
        said = [f"{words} {', '.join(others)}" for words, others in sides.items() if others]
        yield "; ".join([f"{model}: rank {proven_ranks(board, row)}", *said])


def ranks_as_table(boards: Sequence[Board]) -> str:
    blocks = ["\n".join(map(wrap, [heading(board), *rank_lines(board)])) for board in boards]
    return "\n\n".join([*blocks, *map(wrap, rank_legend(boards))]) + "\n"


def ranks_as_markdown(boards: Sequence[Board]) -> str:
    blocks = []
    for board in boards:
        blocks += [f"### {markdown(heading(board))}", bullets(rank_lines(board))]
    return "\n\n".join([*blocks, *map(markdown, rank_legend(boards))]) + "\n"

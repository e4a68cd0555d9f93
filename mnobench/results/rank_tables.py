"""Proven ranks in words, for the leaderboard and for `report --ranks`."""

from collections.abc import Iterator, Sequence

from mnobench.results.leaderboard import Board, Row

_NAMED_PAIRS = 6


def proven_ranks(board: Board, row: Row) -> str:
    ranks = board.separation and board.separation.ranks(row.model)
    return "-".join(map(str, dict.fromkeys(ranks))) if ranks else "-"


def rank_legend(boards: Sequence[Board]) -> Iterator[str]:
    if deltas := [board.separation.delta for board in boards if board.separation]:
        yield (
            f"ranks: with {100 * (1 - max(deltas)):g}% confidence, every model of a table lies in "
            "its range by capped error. That is about these fitted models, on each seed. Whether "
            "an architecture is better over new seeds is another claim, which it does not make."
        )


def separated_pairs(board: Board) -> Iterator[str]:
    """In one line."""
    if (found := board.separation) is None:
        return
    if not found.open:
        yield "every pair with ranks is separated"
    elif not found.proven:
        yield "no pair is separated: that takes more held-out samples, or larger differences"
    elif len(found.open) <= _NAMED_PAIRS:
        pairs = "; ".join(" and ".join(pair) for pair in found.open)
        yield f"every pair with ranks is separated, except {pairs}"
    else:
        total = len(found.open) + len(found.proven)
        yield f"{len(found.proven)} of {total} pairs are separated; `report --ranks` lists them"


def rank_lines(board: Board) -> Iterator[str]:
    """One for each model."""
    if (found := board.separation) is None:
        yield "No ranks: they need two models with `holdout` on the same seeds, ranked by rel_l2."
        return
    unsettled = found.open
    for row in (row for row in board.rows if row.model in found.models):
        model = row.model
        sides = {
            "better than": [m for m in found.models if (model, m) in found.proven],
            "not separated from": [a if b == model else b for a, b in unsettled if model in (a, b)],
        }
        said = [f"{words} {', '.join(others)}" for words, others in sides.items() if others]
        yield "; ".join([f"{model}: rank {proven_ranks(board, row)}", *said])

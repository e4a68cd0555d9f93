"""The legend under the leaderboards. It explains only what they show."""

from collections.abc import Iterator, Sequence

from mnobench.results.boards import Board, Row
from mnobench.results.bounds.verdict import WEAK
from mnobench.results.captions import new_samples
from mnobench.results.clocks import Clock
from mnobench.results.tables.leaderboard import ADAPTED, CAPPED, CERTIFIED, TEST_SIZE, columns
from mnobench.results.tables.ranks import rank_legend
from mnobench.results.tables.tasks import INTERPOLATED_NOTE, grids
from mnobench.results.text import listed


def legend(boards: Sequence[Board], tight: str = "tight", spread: str = "") -> Iterator[str]:
    """`tight` is the heading of tightness, and `spread` explains a column that replaces `+/-`."""
    tables = [columns(board) for board in boards]
    shown = {name for table in tables for name in table}
    said = [spread or _spread([r for b in boards for r in b.rows])] if "+/-" in shown else []
    said += [f"{clock.value}: {clock.meaning}." for clock in Clock if clock.value in shown]
    if said:
        yield " ".join(said)
    if TEST_SIZE in shown:
        yield f"{TEST_SIZE}: each model is scored only on the test samples that are new to it."
    if "ood" in shown:
        uncovered = " The certified error does not cover it." * (CERTIFIED in shown)
        yield f"ood: the error on operators outside the training range.{uncovered}"
    yield from _certificates(boards, shown)
    said = []
    if shown & {"tight", ADAPTED}:
        said.append(f"{tight}: a bound divided by the measured value; 1 is perfect.")
    values = " ".join(str(v) for table in tables for n in [*table][2:] for v in table[n])
    flags = {"vacuous": "A vacuous bound guarantees nothing.", "weak": WEAK}
    said += [meaning for flag, meaning in flags.items() if flag in values]
    if said:
        yield " ".join(said)
    if ADAPTED in shown:
        yield (
            "(adapted): the best of mnobench's bounds from [WS] and [MDNP], which differ from the "
            "printed ones."
        )
    yield from rank_legend(boards)
    yield from _tasks(boards, shown)


def _spread(rows: Sequence[Row]) -> str:
    meanings = {True: "standard deviation over seeds", False: "standard error over the test set"}
    several = {len(row.finished) > 1 for row in rows if row.spread is not None}
    return f"+/-: {'; with one seed, '.join(meanings[key] for key in meanings if key in several)}."


def _certificates(boards: Sequence[Board], shown: set[str]) -> Iterator[str]:
    cells = [cell for board in boards for cell in board.cells]
    seeds = any(row.finished[1:] for board in boards for row in board.rows)
    if CERTIFIED in shown:
        delta = max(cell.certificate.delta or 0 for cell in cells if cell.certificate)
        yield (
            f"{CERTIFIED}: with {100 * (1 - delta):g}% confidence, the {CAPPED} on "
            f"{new_samples(cells)} is at most this{'; the worst seed is shown' * seeds}."
        )
    if shown & {CERTIFIED, CAPPED}:
        yield (
            f"{CAPPED}: the mean of min(1, relative L2 error). The error without a cap is not "
            "certified."
        )
    if names := dict.fromkeys(name for board in boards for name in board.from_training):
        yield (
            f"{', '.join(names)}: like the certified error, but from the training data alone."
            + " With k seeds, the chance that it fails is up to k times as large." * seeds
        )


def _tasks(boards: Sequence[Board], shown: set[str]) -> Iterator[str]:
    cells = [cell for board in boards for cell in board.cells]
    if names := [f"{b.metric}@N" for b in boards for n in grids(b) if f"{b.metric}@{n}" in shown]:
        yield f"{listed(names)}: the error of the same fit on a grid of N nodes along each axis."
        if any(each.interpolated for cell in cells for each in cell.resolutions):
            yield INTERPOLATED_NOTE
    if any(cell.noisy for cell in cells):
        yield "@noise=S: the error of the same fit with noise on u, of S times u's own spread."
    if any(cell.rollout for cell in cells):
        yield (
            "rollout: the geometric mean over the steps of each step's mean relative L2 error."
            + " A certified error is for the capped error of a whole trajectory instead."
            * (CERTIFIED in shown)
        )
        yield "correlation time: when the mean correlation with the truth first falls below 0.8."
        yield (
            "blew up: a prediction reached 1,000 times the largest value of its true trajectory, "
            "or was not finite. Those of the test and of ood are counted apart."
        )

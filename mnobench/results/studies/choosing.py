"""Sets chosen training operators against as many random ones, and against more."""

from collections.abc import Iterator, Sequence

from mnobench.results.boards import Board, Row
from mnobench.results.tables.layout import Table, Value, judged
from mnobench.results.text import listed, number
from mnobench.results.uncertainty.differences import describe_test, difference
from mnobench.results.variants import data_apart_from, grouped, without_keys
from mnobench.storage.records import section

_WAYS = {
    "spread": "the operators are picked from a pool so that their parameters cover it evenly",
    "disagreement": "half are spread evenly, and the others picked where several quick "
    "regressions on the solves so far disagree most",
}


def _way(row: Row) -> str:
    return str(section(row.cells[0].settings, "dataset").get("choose") or "random")


def _size(row: Row) -> int:
    return row.cells[0].n_alpha or 0


def _against(row: Row, base: Row | None) -> Value:
    found = difference(row, base) if base else None
    return judged(found.ratio, found.verdict) if found else Value("-")


def choosing_table(boards: Sequence[Board]) -> Iterator[Table]:
    def rivalry(row: Row) -> tuple[str, ...]:
        data = data_apart_from(row.cells[0], ["n_alpha", "choose", "n_pool", "sweep"])
        return data, row.model, row.cells[0].model_id, row.metric

    groups = grouped((rivalry(row), row) for board in boards for row in board.ranked)
    lines: list[list[Value | str]] = []
    shown = []
    for rows in groups.values():
        random = sorted((row for row in rows if _way(row) == "random"), key=_size)
        for row in (row for row in rows if random and _way(row) != "random"):
            same = next((other for other in random if _size(other) == _size(row)), None)
            more = next((other for other in random if _size(other) > _size(row)), None)
            shown.append(row)
            lines.append(
                [
                    without_keys(row.cells[0].dataset, ["choose"]),
                    _way(row),
                    _against(row, same),
                    _against(row, more),
                    *(Value(f"{_size(each):,}" if each else "-") for each in (row, more)),
                    *(Value(number(each.error if each else None)) for each in (row, same, more)),
                    row.model + row.marks,
                ]
            )
    if not lines:
        return
    ratios, errors = ["/ n random", "/ m random"], ["n chosen", "n random", "m random"]
    yield Table(
        name="choosing",
        title="Chosen training operators against random ones",
        header=["data set", "choose", *ratios, "n", "m", *errors, "model"],
        rows=lines,
        keys=2,
        notes=[
            f"n chosen, n random, m random: the mean {listed(row.metric for row in shown)} with so "
            "many training operators. m is the next larger random set that was run. Each ratio "
            "divides the error with n chosen operators by that with random ones.",
            *(f"{way}: {said}." for way, said in _WAYS.items() if way in map(_way, shown)),
            describe_test(shown),
        ],
    )

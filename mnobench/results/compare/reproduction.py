"""Says how far each figure moved when a result folder was run again, seed by seed."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from tabulate import tabulate

from mnobench.results.captions import recipe
from mnobench.results.compare.pairs import Pair, remarks
from mnobench.results.compare.report import percent
from mnobench.results.frame import scores
from mnobench.results.tables.leaderboard import CERTIFIED
from mnobench.results.text import counted, listed, magnitude, number, printable, wrap
from mnobench.results.variants import other_revisions
from mnobench.storage.records import Record

_HEADER = ("data set", "model", "figure", "seed", "stored", "now", "moved", "verdict")
_ALIGN = ("left",) * 3 + ("right",) * 4 + ("left",)
_ROUNDING = 1e-9
_LEEWAY = 2  # a squared error moves twice as far as its root


@dataclass(frozen=True)
class _Figure:
    text: str
    log: float
    """The logarithm of its size, since a bound may exceed any float."""
    quantity: str
    """The name of the tolerance that judges it, if one does."""
    leeway: int = 1
    """How many times that tolerance it may move."""
    negative: bool = False

    @classmethod
    def of(cls, value: float, quantity: str, leeway: int = 1) -> "_Figure":
        text = f"{value:,}" if isinstance(value, int) else number(value)
        return cls(text, math.log(abs(value)) if value else -math.inf, quantity, leeway, value < 0)

    def change_to(self, new: "_Figure") -> float:
        if (self.log, self.negative) == (new.log, new.negative):
            return 0.0
        ratio = math.exp(min(new.log - self.log, 700))
        return (ratio if self.negative == new.negative else -ratio) - 1


@dataclass(frozen=True, kw_only=True)
class Move:
    """One figure of one cell, or the cell as a whole if a side has no result."""

    record: Record
    figure: str = "-"
    stored: str = "-"
    now: str = "-"
    change: float | None = None
    verdict: str
    fails: bool = False

    @property
    def size(self) -> tuple[bool, float]:
        return self.fails, math.inf if self.change is None else abs(self.change)


@dataclass(frozen=True, kw_only=True)
class Reproduction:
    pairs: Sequence[Pair]
    unrepeatable: Sequence[tuple[str, Sequence[Record]]]
    tolerances: Mapping[str, float | None]

    @property
    def reproduced(self) -> bool:
        return not self._faults()

    def _moves(self, pair: Pair) -> list[Move]:
        """For each figure, the seed on which it moved most."""
        new, worst = {record.seed: record for record in pair.new}, dict[str, Move]()
        for old in pair.base:
            for move in self._of_cell(old, new.get(old.seed)):
                if move.figure not in worst or move.size > worst[move.figure].size:
                    worst[move.figure] = move
        return list(worst.values())

    def _of_cell(self, old: Record, new: Record | None) -> Iterator[Move]:
        if new is None or new.failed or not old.status == new.status == "ok":
            status = "missing" if new is None else "failed" if new.failed else new.status
            fails = status in ("missing", "failed") or old.status == "ok"
            verdict: str = "new" if status == "ok" else status
            yield Move(record=old, stored=old.status, now=status, verdict=verdict, fails=fails)
            return
        now = _figures(new, new.rank_by)
        for name, first in _figures(old, new.rank_by).items():
            move = Move(record=old, figure=name, stored=first.text, verdict="missing", fails=True)
            if name in now:
                change = first.change_to(now[name])
                verdict = self._verdict(first, change)
                fails = verdict == "differs"
                move = replace(
                    move, now=now[name].text, change=change, verdict=verdict, fails=fails
                )
            if move.verdict != "same" or name == new.rank_by:
                yield move

    def _verdict(self, figure: _Figure, change: float) -> str:
        if abs(change) <= _ROUNDING:
            return "same"
        if (share := self.tolerances.get(figure.quantity)) is None:
            return "-"
        return "differs" if abs(change) > figure.leeway * abs(share) + _ROUNDING else "ok"

    def _faults(self) -> list[str]:
        moves = (move for pair in self.pairs for move in self._moves(pair))
        counts = Counter(move.verdict for move in moves if move.fails)
        faults = [f"{count} {verdict}" for verdict, count in counts.items()]
        if count := sum(len(records) for _, records in self.unrepeatable):
            faults.append(f"{counted(count, 'cell')} not run again")
        return faults

    def _notes(self) -> Iterator[str]:
        for reason, records in self.unrepeatable:
            yield f"{listed(record.model for record in records)} cannot be run again: {reason}"
        for pair in self.pairs:
            yield from remarks(pair)
            for record in pair.new:
                causes = [record.reason, *(b.reason for b in record.bounds if b.status == "failed")]
                yield from (f"{pair.dataset} / {pair.model}: {why}" for why in causes if why)
            for old, new in zip(pair.base[:1], pair.new, strict=False):
                if old.model_id != new.model_id and not other_revisions(old, new):
                    yield f"the sides of {pair.model} differ in their settings or their parent"
                if old.steps and recipe(old).get("seconds"):
                    yield "a budget in seconds gives other steps and errors on every run"

    def _headline(self) -> str:
        if faults := self._faults():
            return f"Not reproduced: {', '.join(faults)}."
        cells = counted(sum(r.status == "ok" for pair in self.pairs for r in pair.base), "result")
        moves = (move for pair in self.pairs for move in self._moves(pair))
        moved = any(move.verdict in ("ok", "-") for move in moves)
        return f"Reproduced: {cells}, {'within the tolerance' if moved else 'to the same figures'}."

    def as_table(self) -> str:
        rows = [
            [
                *map(printable, (pair.dataset, pair.model, move.figure)),
                *(str(move.record.seed), move.stored, move.now, percent(move.change)),
                move.verdict.upper() if move.fails else move.verdict,
            ]
            for pair in self.pairs
            for move in self._moves(pair)
        ]
        limits = (
            f"{name} {'off' if share is None else f'{100 * abs(share):g}%'}"
            for name, share in self.tolerances.items()
        )
        legend = (
            f"Each figure is shown for the seed on which it moved most. The tolerance ("
            f"{', '.join(limits)}) holds in both directions, for the error that ranks, the "
            "parameter count and the certified error. Other scores and bounds may move twice as "
            "far. All but the error that ranks are listed only if they moved."
        )
        table = tabulate(rows, _HEADER, colalign=_ALIGN if rows else None, disable_numparse=True)
        notes = [wrap(f"note: {note}") for note in dict.fromkeys(self._notes())]
        return "\n".join([table, "", *notes, wrap(legend), "", self._headline()]) + "\n"


def _figures(record: Record, rank_by: str) -> dict[str, _Figure]:
    """Every score, size and bound of a record. Times are left out, since they never repeat."""
    found = {
        name: _Figure.of(value, "error", 1 if name == rank_by else _LEEWAY)
        for name, value in sorted(scores(record).items(), key=lambda item: item[0] != rank_by)
    }
    if record.parameters is not None:
        found["parameter count"] = _Figure.of(record.parameters, "parameters")
    if record.steps is not None:
        found["training steps"] = _Figure.of(record.steps, "steps")
    for bound in record.bounds:
        if (log10 := bound.log10_value) is not None:
            figure = _Figure(magnitude(log10), log10 * math.log(10), "certified")
            if bound is record.certificate:
                found[CERTIFIED] = figure
            else:
                found[f"bound {bound.name}"] = replace(figure, leeway=_LEEWAY)
    return found

"""Cuts a pool into splits, and says what a certificate on them would cover."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from mnobench import InputError
from mnobench.api import Split, Streams
from mnobench_files.audit import (
    audit,
    components,
    distributed_alike,
    equal_inputs,
    matches,
    on_a_lattice,
    windows,
)
from mnobench_files.labels import by_label, numbered
from mnobench_files.pool import Pool
from mnobench_files.spaces import same_points
from mnobench_files.views import Indices

Unit = Literal["operator", "function"]

_HAND_PICKED = (
    "needs randomly drawn {}s, but these look hand-picked: {}. If they were drawn independently, "
    "set `independent: true`"
)
_FEW = 20
_LEAST_TO_SPARE = 10  # with fewer operators, none is spent on validation
_MAX_PARAMETERS = 16  # a longer alpha is taken for a function, which is not swept


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """What a card asks for. None leaves the choice to the data."""

    unit: Unit | None = None
    validation: float | None = None
    holdout: float | None = None
    test: float | None = None
    independent: bool | None = None
    table: bool = False


@dataclass(kw_only=True)
class Division:
    unit: Unit
    rows: dict[Split, tuple[Pool, Indices]] = field(default_factory=dict)
    """The numbers [A, U] of the samples of each split."""
    dependence: str | None = None
    """Why rows are not independent draws."""
    scope: str = ""
    shift: str | None = None
    caveats: list[str] = field(default_factory=list)


class Divider:
    def __init__(self, pool: Pool, test: Pool | None, wishes: Wishes) -> None:
        self._pool, self._test, self._wishes = pool, test, wishes
        self._operators = numbered(pool.operators)
        self._count = int(self._operators.max()) + 1
        self._audit = audit(pool)
        self._equal, self._windows = equal_inputs(self._audit), windows(self._audit, self._audit)
        if pool.by_chance:
            self._equal = self._equal[:, :0]
        self._shared_inputs = False
        self._result = Division(unit=self._unit())

    def divide(self) -> Division:
        pool, result = self._pool, self._result
        result.scope = (
            f"covers new {result.unit}s drawn like those of {pool.name}, which are taken to be "
            "independent draws"
        )
        rows, links = self._by_operator() if result.unit == "operator" else self._by_function()
        if self._wishes.independent is False:
            result.dependence = f"the card says that the {result.unit}s are not independent"
        if self._audit.checked < len(pool):
            result.scope += f"; only {self._audit.checked:,} samples were checked for repeats"
        self._cut(rows, links)
        if self._test is not None:
            self._add_test(self._test)
        return result

    def _unit(self) -> Unit:
        wish, test = self._wishes.unit, self._test
        if test is None:
            possible, reason = self._count > 1, "there is only one"
        else:
            possible = not np.isin(test.operators, self._pool.operators).all()
            reason = f"every operator of {test.name} is also in the training files"
        if wish == "operator" and not possible:
            raise InputError(f"split: the test needs operators of its own, but {reason}")
        return wish or ("operator" if possible else "function")

    def _by_function(self) -> tuple[Indices, Indices]:
        result, same = self._result, np.equal(*self._operators[self._equal])
        faults = []
        if self._windows.size:
            count = len(np.unique(self._windows))
            faults.append(f"{count:,} samples share frames, as windows of one trajectory do")
        if same.any():
            faults.append(f"{_count(same.sum(), 'sample')} repeated")
        if not same.all():
            faults.append(f"the {self._count:,} operators share their inputs")
        result.caveats += faults
        if faults:
            result.dependence = f"needs independent samples, but {' and '.join(faults)}"
            if self._wishes.table:
                result.dependence += ". If rows agree by chance, set `independent: true`"
        elif self._count > 1:
            result.dependence = (
                f"needs samples from one distribution, but these come from {self._count:,} fixed "
                "operators. One operator's samples alone can be certified"
            )
        elif not self._wishes.independent and self._swept():
            result.dependence = _HAND_PICKED.format("input", "their norms are evenly spaced")
        elif self._wishes.table:
            result.scope = result.scope.replace("new functions", "new rows", 1)
        else:
            result.scope += ", for this one operator only"
        if self._count > 1:
            result.caveats.append("the test is on the training operators, and on no new one")
        return np.arange(len(self._pool))[:, None], np.hstack([self._equal, self._windows])

    def _swept(self) -> bool:
        """Whether the inputs are one shape at a series of amplitudes."""
        norms = self._audit.traits[0]
        return len(np.unique(norms)) >= _FEW and on_a_lattice(norms[:, None])

    def _by_operator(self) -> tuple[Indices, Indices]:
        result, rows = self._result, by_label(self._operators)
        if left_out := len(self._pool) - rows.size:
            result.caveats.append(
                f"every operator keeps its first {rows.shape[1]:,} functions, as many as the "
                f"smallest has, which leaves out {left_out:,} samples"
            )
        links = self._operators[self._windows]
        links = links[:, links[0] != links[1]]
        if not self._wishes.independent and (sign := self._hand_picked(rows)):
            result.dependence = _HAND_PICKED.format("operator", sign)
        if np.not_equal(*self._operators[self._equal]).any():
            labels = np.arange(len(self._pool))  # an unchecked input counts as different
            labels[self._audit.inputs[0]] = self._audit.inputs[1]
            sets = np.sort(labels[rows], axis=1)
            self._shared_inputs = bool((sets == sets[0]).all())
            if self._shared_inputs:
                result.scope += (
                    f". All share the same {rows.shape[1]:,} inputs, so it covers those of them "
                    "that it was computed on, and no new input"
                )
            else:
                result.dependence = "needs independent operators, but some share their inputs"
            if self._test is None:
                result.caveats.append("operators share inputs, so the test's inputs are not new")
        if links.size:
            result.caveats.append("operators share frames, as windows of one trajectory do")
            result.dependence = f"needs independent operators, but {result.caveats[-1]}"
        return rows, links

    def _hand_picked(self, rows: Indices) -> str | None:
        pool = self._pool
        if len(rows) < _FEW:
            return f"there are only {len(rows)}"
        if len(rows) <= len(pool.parts):
            return "each has a file of its own"
        if rows.size < len(pool):
            return "some have more samples than others"
        if pool.values("alpha") in range(1, _MAX_PARAMETERS + 1):
            alpha = pool.read("alpha", rows[:, 0]).flatten(1).numpy()
            return "their parameters lie on a regular grid" if on_a_lattice(alpha) else None
        return None

    def _cut(self, rows: Indices, links: Indices) -> None:
        """Linked rows stay in one split."""
        wishes, result, pool = self._wishes, self._result, self._pool
        groups = components(len(rows), links)
        order = Streams.seeded("split").uniform(int(groups.max()) + 1).argsort().numpy()
        if len(order) < min(3, len(rows)):
            groups, order = np.arange(len(rows)), np.arange(len(rows))[::-1]
            result.caveats.append(
                "the samples are all connected, so they are split in their order, training first, "
                "and errors may be too low"
            )
        within = result.unit == "operator" and len(order) < _LEAST_TO_SPARE and rows.shape[1] > 1
        validation = 0.1 if wishes.validation is None else wishes.validation
        shares: dict[Split, float] = {
            "test": 0 if self._test else wishes.test or 0.2,
            "validation": 0 if within else validation,
            "holdout": 0.1 * (not result.dependence) if wishes.holdout is None else wishes.holdout,
        }
        sizes: dict[Split, int] = {"train": len(order)}
        for split, share in shares.items():
            sizes[split] = min(max(round(share * len(order)), share > 0), sizes["train"] - 1)
            sizes["train"] -= sizes[split]
        if shares["test"] and not sizes["test"]:
            raise InputError(f"{pool.parts[0].path}: one sample is too few to train and test on")
        ranked = rows[order.argsort()[groups].argsort(kind="stable")]
        ends = np.concatenate([[0], np.bincount(groups)[order].cumsum()])
        start = 0
        for split in ("validation", "holdout", "test", "train"):
            result.rows[split] = pool, ranked[ends[start] : ends[start + sizes[split]]]
            start += sizes[split]
        train = result.rows["train"][1]
        if within and validation:
            kept = max(1, min(round((1 - validation) * rows.shape[1]), rows.shape[1] - 1))
            result.rows |= {"train": (pool, train[:, :kept]), "validation": (pool, train[:, kept:])}
            result.caveats.append("with so few operators, validation uses the training ones")
        elif not sizes["validation"]:
            result.rows["validation"] = pool, train
            result.caveats.append(
                "no samples are left for validation, so it uses the training ones"
            )
        if result.unit == "operator" and 0 < sizes["test"] <= 3 and len(rows) <= len(pool.parts):
            owners = pool.owners(result.rows["test"][1][:, 0])
            names = ", ".join(pool.parts[i].path.name for i in owners)
            result.caveats.append(f"the test is on {names}; `split: function` tests every operator")

    def _add_test(self, test: Pool) -> None:
        pool, result = self._pool, self._result
        by_operator = result.unit == "operator"
        rows = by_label(test.operators) if by_operator else np.arange(len(test))[:, None]
        result.rows["test"] = test, rows
        if left_out := len(test) - rows.size:
            result.caveats.append(f"{left_out:,} test samples are left out, to even the operators")
        differences = point_differences(pool, test)
        known = np.isin(test.operators[rows[:, 0]], pool.operators)
        if by_operator and known.any():
            differences.append(f"{known.sum():,} operators that are also in the training files")
        if not by_operator and not known.all():
            differences.append("operators that the training files lack")
        found = audit(test)
        seen = matches(self._audit.inputs, found.inputs)[1]
        if by_operator and self._shared_inputs and len(seen) < found.inputs.shape[1]:
            differences.append("other inputs than those that the training operators share")
        if by_operator and len(seen):
            result.caveats.append(f"{len(seen):,} test inputs are also in the training files")
        if count := len(np.unique(windows(self._audit, found)[1])):
            differences.append(f"{count:,} samples that share frames with the training files")
        if not test.resampled and not distributed_alike(self._audit, found):
            differences.append("inputs of another size or roughness than those of training")
        if differences:
            result.caveats.append(f"the test has {' and '.join(differences)}")
            result.shift = f"a certificate would not cover the test, which has {differences[0]}"
        result.scope += f"; {test.name} is taken to be drawn alike"


def point_differences(pool: Pool, test: Pool) -> list[str]:
    """How the points of test files differ from those of the training files."""
    differences = []
    sizes = [p.parts[0].size("y") for p in (test, pool)]
    if sizes[0] != sizes[1] or not same_points(test.spaces["y"], pool.spaces["y"]):
        differences.append("other query points ({:,} against {:,} in training)".format(*sizes))
    for own, trained in zip(test.spaces["y"].axes, pool.spaces["y"].axes, strict=True):
        margin = 0.1 * trained.length
        if own.extent[0] < trained.extent[0] - margin or own.extent[1] > trained.extent[1] + margin:
            reach = f"{own.name} from {own.extent[0]:g} to {own.extent[1]:g}"
            differences.append(f"{reach}, beyond {trained.extent[0]:g} to {trained.extent[1]:g}")
    for name, space in test.resampled.items():
        differences.append(
            f"{name} on {space.size:,} sensors, interpolated to the {pool.spaces[name].size:,} "
            "of training"
        )
    return differences


def _count(count: int, noun: str) -> str:
    return f"1 {noun} is" if count == 1 else f"{count:,} {noun}s are"

"""Splits a pool, and judges what a certificate on those splits would cover."""

from dataclasses import replace

import numpy as np

from mnobench import InputError
from mnobench_files.layouts.labels import by_label, links, numbered, one_of_each
from mnobench_files.layouts.operators import other_trait
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import Indices
from mnobench_files.splitting.audit import (
    audit,
    components,
    equal_inputs,
    matches,
    on_a_lattice,
    windows,
)
from mnobench_files.splitting.cutting import cut
from mnobench_files.splitting.division import Division, Wishes
from mnobench_files.splitting.resemblance import continuation, resemblance
from mnobench_files.splitting.shift import point_differences, value_difference
from mnobench_files.splitting.stored import stored_frames, trajectories
from mnobench_files.splitting.units import (
    FEW,
    MAX_PARAMETERS,
    Unit,
    Units,
    find_units,
    lists_operators,
)

_VOUCH = "If they were drawn independently, set `independent: true`"
_HAND_PICKED = "needs randomly drawn {}s, but these look hand-picked: {}. " + _VOUCH
_GROUP = "Give `group` the key that says which samples belong together"


class Divider:
    """Chooses the unit of the split, looks for dependence between samples, and cuts the splits."""

    def __init__(self, pool: Pool, test: Pool | None, wishes: Wishes) -> None:
        self._pool, self._test, self._wishes = pool, test, wishes
        self._operators = numbered(pool.operators)
        self._count = int(self._operators.max()) + 1
        self._audit, self._frames = audit(pool), stored_frames(pool)
        self._equal, self._seen = equal_inputs(self._audit), windows(self._audit, self._audit)
        self._windows = np.hstack([self._seen, links(*trajectories(self._frames))])
        if pool.by_chance:
            self._equal = self._equal[:, :0]
        self._shared_inputs = False
        self._unit = self._choose_unit()
        self._units = self._find_units(pool)
        self._result = Division(unit=self._units.kind)

    def divide(self, ood: Pool | None = None) -> Division:
        pool, result, units = self._pool, self._result, self._units
        selected = any(
            view.leaves_out_rows for member in pool.members for view in member.views["y"]
        )
        result.scope = (
            f"covers new {result.unit}s drawn like those {'selected from' if selected else 'of'} "
            f"{pool.name}, which are taken to be independent draws"
        )
        rows = self._rows(pool, units)
        if left_out := len(pool) - rows.size:
            result.caveats.append(
                f"every {result.unit} keeps {rows.shape[1]:,} of its functions at random, as many "
                f"as the smallest has, which leaves out {left_out:,} samples"
            )
        tied = self._by_operator(rows) if result.unit == "operator" else self._by_function()
        result.dependence = result.dependence or units.doubt
        if self._wishes.independent is False:
            result.dependence = f"the card says that the {result.unit}s are not independent"
        if (checked := min(self._audit.checked, self._frames.checked)) < len(pool):
            result.scope += f"; only {checked:,} samples were checked for repeats"
        facts = {
            "has_test": self._test is not None,
            "ordered": bool(self._windows.size) or pool.groups is not None,
        }
        cut(result, pool, units, self._wishes, rows, self._bundles(rows, tied), **facts)
        # This comes after the cut: a mere suspicion must not move samples between the splits.
        if not result.dependence and not self._wishes.independent:
            result.dependence = self._suspicion()
        if self._test is not None:
            self._add_test(self._test)
        if ood is not None:
            self._add_ood(ood)
        return result

    def _add_ood(self, ood: Pool) -> None:
        """Audits the `ood` files on their own, and halves them for the test and the hold-out."""
        own = replace(self._wishes, unit=None, validation=0, holdout=0, test=0.5)
        division, result = Divider(ood, None, own).divide(), self._result
        halves = [division.rows[split][1] for split in ("test", "train")]
        result.rows["ood"] = ood, np.concatenate(halves)
        found = audit(ood)
        shared = (
            len(matches(self._audit.inputs, found.inputs)[1]) + windows(self._audit, found).size
        )
        doubt = "needs new samples, but some are in the training files" if shared else None
        doubt = doubt or division.dependence
        result.ood_tested = len(halves[0]) + len(halves[1]) * bool(doubt)
        if doubt:
            result.caveats.append(f"a certificate for {ood.name} {doubt}")

    def _choose_unit(self) -> Unit:
        wishes, pool, test = self._wishes, self._pool, self._test
        if test is None:
            possible, reason = self._count > 1, "there is only one"
        else:
            possible = not np.isin(test.operators, pool.operators).all()
            reason = f"every operator of {test.name} is also in the training files"
        if wishes.independent and self._count == 1 and lists_operators(pool):
            possible |= pool.members[0].width > 1  # functions of one draw may be alike
        if possible and pool.spaces["y"].most:
            pairs = np.stack([self._operators, pool.nodes(np.arange(len(pool)))])
            possible = np.unique(pairs, axis=1).shape[1] == self._count
            reason = "the meshes of one operator differ in size, so each function stands alone"
        if wishes.unit == "operator" and not possible:
            raise InputError(f"split: the test needs operators of its own, but {reason}")
        return wishes.unit or ("operator" if possible else "function")

    def _find_units(self, pool: Pool) -> Units:
        units = find_units(pool, self._unit, independent=bool(self._wishes.independent))
        if units.mixed and self._wishes.unit == "operator":
            raise InputError(
                f"split: the groups of {pool.name} hold several operators each, so a split by "
                "operator would cut them apart. Leave out `split` or `group`"
            )
        return units

    def _rows(self, pool: Pool, units: Units) -> Indices:
        return np.arange(len(pool))[:, None] if units.mixed else by_label(units.draws)

    def _across(self, pairs: Indices) -> Indices:
        """The pairs of samples that belong to different draws."""
        return pairs[:, np.not_equal(*self._units.draws[pairs])]

    def _by_function(self) -> Indices:
        """Judges rows that are functions or groups. Returns the samples to keep together."""
        result, wishes = self._result, self._wishes
        equal, shared = self._across(self._equal), self._across(self._windows)
        same, faults = np.equal(*self._operators[equal]), []
        if shared.size:
            count = len(np.unique(shared))
            faults.append(f"{count:,} samples share frames, as windows of one trajectory do")
        if same.any():
            faults.append(f"{_count(same.sum(), 'sample')} repeated")
        if not same.all():
            faults.append(f"the {self._count:,} operators share their inputs")
        result.caveats += faults
        fixed = self._count > 1 and self._unit == "function" and not self._units.mixed
        if faults:
            result.dependence = f"needs independent samples, but {' and '.join(faults)}"
            if wishes.table:
                result.dependence += ". If rows agree by chance, set `independent: true`"
            else:
                result.dependence += f". {_GROUP}"
        elif fixed:
            result.dependence = (
                f"needs samples from one distribution, but these come from {self._count:,} fixed "
                "operators. One operator's samples alone can be certified"
            )
        elif not wishes.independent and self._swept():
            result.dependence = _HAND_PICKED.format("input", "their norms are evenly spaced")
        elif wishes.table:
            result.scope = result.scope.replace("new functions", "new rows", 1)
        elif self._count == 1:
            result.scope += ", for this one operator only"
        if fixed:
            result.caveats.append("the test is on the training operators, and on no new one")
        elif self._count > 1:
            self._mention_levels()
        return np.hstack([equal, shared])

    def _mention_levels(self) -> None:
        """Narrows the certificate's scope where all draws take alpha from a few values."""
        pairs = np.unique(np.stack([self._operators, self._units.draws]), axis=1)
        if self._count > 1 and np.bincount(pairs[0]).min() > 1:
            self._result.scope += f", for these {self._count:,} values of alpha only"

    def _swept(self) -> bool:
        """Whether the inputs' norms are evenly spaced, as in a sweep over amplitudes."""
        norms = self._audit.norms
        return len(np.unique(norms)) >= FEW and on_a_lattice(norms[:, None])

    def _by_operator(self, rows: Indices) -> Indices:
        """Judges rows that are operators. Returns the samples to keep together."""
        result, equal, shared = self._result, self._across(self._equal), self._across(self._windows)
        if not self._wishes.independent and (sign := self._hand_picked(rows)):
            result.dependence = _HAND_PICKED.format("operator", sign)
        self._mention_levels()
        copies = equal[:, :0]
        if equal.size:
            labels = np.arange(len(self._pool))  # an unchecked input counts as different
            labels[self._audit.inputs[0]] = self._audit.inputs[1]
            copies = self._across(links(labels ^ self._pool.operators))
            sets = np.sort(labels[rows], axis=1)
            self._shared_inputs = bool((sets == sets[0]).all())
            if self._shared_inputs and not copies.size:
                result.scope += (
                    f". All share the same {rows.shape[1]:,} inputs, so it covers those of them "
                    "that it was computed on, and no new input"
                )
            else:
                fault = "are copies" if copies.size else "share their inputs"
                result.dependence = f"needs independent operators, but some {fault}. {_GROUP}"
            if self._test is None:
                result.caveats.append("operators share inputs, so the test's inputs are not new")
        if shared.size:
            result.caveats.append("operators share frames, as windows of one trajectory do")
            result.dependence = f"needs independent operators, but {result.caveats[-1]}. {_GROUP}"
        return np.hstack([copies, shared])

    def _hand_picked(self, rows: Indices) -> str | None:
        pool = self._pool
        if len(rows) < FEW:
            return f"there are only {len(rows)}"
        if len(rows) <= len(pool.members):
            return "each has a file of its own"
        stated = pool.groups is not None and pool.groups.max() + 1 == len(rows)
        if rows.size < len(pool) and not stated:
            return "some have more samples than others"
        if pool.values("alpha") in range(1, MAX_PARAMETERS + 1):
            alpha = pool.read("alpha", rows[:, 0]).flatten(1).numpy()
            return "their parameters lie on a regular grid" if on_a_lattice(alpha) else None
        return None

    def _suspicion(self) -> str | None:
        firsts = np.unique(self._units.draws, return_index=True)[1]
        pool, table = self._pool, self._wishes.table
        sign = resemblance(pool, "u", firsts) or resemblance(pool, "alpha", firsts)
        if sign := sign or continuation(pool, firsts):
            unit, remedy = ("row", "") if table else (self._result.unit, f"{_GROUP}. ")
            return f"needs independent {unit}s, but {sign}. {remedy}{_VOUCH}"
        return None

    def _bundles(self, rows: Indices, tied: Indices) -> Indices:
        """A label for each row, equal for those that must stay in one split."""
        units = self._units
        bundles = components(units.count, units.draws[tied])
        return bundles[units.draws[rows[:, 0]]]

    def _add_test(self, test: Pool) -> None:
        pool, result, units = self._pool, self._result, self._find_units(test)
        rows = one_of_each(units.draws)[:, None] if units.mixed else self._rows(test, units)
        result.rows["test"], result.ordered_test = (test, rows), True
        if left_out := len(test) - rows.size:
            result.caveats.append(
                f"{left_out:,} test samples are left out, to even the {units.kind}s"
            )
        differences = [*point_differences(pool, test), *self._overlap(test, rows)]
        traits = [other_trait(member.layout, test.members[0].layout) for member in pool.members]
        differences += [f"another operator: {traits[0]}"] * all(traits)
        names = [name for name in ("alpha", "u", "y") if pool.values(name)]
        names = [name for name in names if name not in test.resampled]
        if self._shared_inputs or self._unit == "function":  # their values repeat by design
            names = [name for name in names if name != ("u" if self._shared_inputs else "alpha")]
        # Dependent samples overstate the evidence. No certificate is at stake for them.
        level = 1e-6 if result.dependence or units.kind != result.unit else 1e-3
        sides = (pool, one_of_each(self._units.draws)), (test, one_of_each(units.draws))
        if not differences and (other := value_difference(*sides, names, level)):
            differences.append(other)
        if differences:
            result.caveats.append(f"the test has {' and '.join(differences)}")
            result.shift = (
                f"a certificate would not cover the test, which has {differences[0]}. Without "
                "test files, a share of `path` is tested and certified"
            )
        result.scope += f"; {test.name} is taken to be drawn alike"

    def _overlap(self, test: Pool, rows: Indices) -> list[str]:
        """The ways in which the test's operators, inputs or frames are not fresh draws like
        training's."""
        pool, by_operator, differences = self._pool, self._unit == "operator", []
        firsts = np.unique(self._units.draws, return_index=True)[1]
        values, repeats = np.unique(pool.operators[firsts], return_counts=True)
        tested = test.operators[rows[:, 0]]
        # A value that several draws have is one that new draws have too.
        if by_operator and (known := np.isin(tested, values[repeats == 1]).sum()):
            differences.append(f"{known:,} operators that are also in the training files")
        if not by_operator and not np.isin(tested, values).all():
            differences.append("operators that the training files lack")
        found = audit(test)
        seen = matches(self._audit.inputs, found.inputs)[1]
        if by_operator and self._shared_inputs and len(seen) < found.inputs.shape[1]:
            differences.append("other inputs than those that the training operators share")
        if by_operator and len(seen):
            self._result.caveats.append(f"{len(seen):,} test inputs are also in the training files")
        trained, own = trajectories(self._frames, stored_frames(test))
        shared = np.union1d(windows(self._audit, found)[1], np.flatnonzero(np.isin(own, trained)))
        if len(shared):
            differences.append(f"{len(shared):,} samples that share frames with the training files")
        return differences


def _count(count: int, noun: str) -> str:
    return f"1 {noun} is" if count == 1 else f"{count:,} {noun}s are"

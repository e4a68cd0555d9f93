"""Splits a card's files, and says what a certificate on those splits would cover."""

import numpy as np

from mnobench import InputError
from mnobench.api import Split, Streams
from mnobench.api.marks import joined
from mnobench_files.layouts.labels import (
    apart,
    count,
    first_of_each,
    numbered,
    one_of_each,
    repeats,
    shuffled,
    sizes,
)
from mnobench_files.layouts.operators import other_trait
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import Indices
from mnobench_files.relations.kinship import GROUP, Kinship, Relation
from mnobench_files.relations.neighbours import MODES
from mnobench_files.relations.search import Search
from mnobench_files.splitting.cutting import Names, assign, independent, ranking, rows_of
from mnobench_files.splitting.division import Division, SplitSettings
from mnobench_files.splitting.shift import point_differences, value_difference
from mnobench_files.splitting.units import FEW, Kind, Unit, listed_draws, lists_operators, recurring

_LEAST_TO_SPARE = 10  # with fewer operators, none is spent on validation
UNSAID = "needs to know how the samples were drawn"
_SAME_ALPHA = "have the same alpha"
_SERIES = "the samples are one series in time, so the test is its end, and training its start"


def question(unit: str, name: str) -> str:
    """The reason that there is no certificate until a card says how its samples were drawn."""
    return (
        f"{UNSAID}. Is each {unit} of {name} a separate random "
        "draw? If so, add `independent: true` to the settings. If some belong together, such as "
        "the parts of one run or specimen, give `group` the key or column of their label"
    )


def _is_lopsided(sets: Indices, stated: Indices) -> bool:
    """Whether giving all sets one weight would move over a quarter of the stated draws' weight."""
    counts = np.bincount(sets[first_of_each(stated)])
    counts = counts[counts > 0]
    return bool(np.abs(counts / counts.sum() - 1 / len(counts)).sum() / 2 > 0.25)


class Divider:
    """Chooses the unit of the split, finds the related samples, and cuts the splits."""

    def __init__(
        self, pool: Pool, test: Pool | None, ood: Pool | None, settings: SplitSettings
    ) -> None:
        self._pool, self._test, self._ood, self._settings = pool, test, ood, settings
        pools = list(filter(None, (pool, test, ood)))
        self._own, self._count = slice(len(pool)), count(pool.operators)
        self._unit, self._kinship = self._choose_unit(), Kinship(pools)
        self._operators = np.concatenate([each.operators for each in pools])
        listed = listed_draws(pools, self._unit)
        self._mixed = count(joined(listed, self._operators)[self._own]) > count(listed[self._own])
        if self._mixed and settings.unit == "operator":
            raise InputError(
                f"split: the groups of {pool.name} hold several operators each, so a split by "
                "operator would cut them apart. Leave out `split` or `group`"
            )
        self._fixed = self._count > 1 and self._unit == "function" and not self._mixed
        vouched = bool(settings.independent) or self._mixed
        self._recurring = recurring(pool.operators, listed[self._own], vouched=vouched)
        same = apart(self._operators, np.isin(self._operators, self._recurring))
        self._kinship.sets = listed
        if self._unit == "operator":
            self._kinship.add(Relation(same, _SAME_ALPHA))
        stated, self._search = self._kinship.sets, Search(self._kinship)
        self._search.run()
        self._lopsided = _is_lopsided(self._kinship.sets[self._own], stated[self._own])
        # A row has one alpha, and meshes of one size.
        nodes = [p.nodes(np.arange(len(p))) for p in pools] if pool.spaces["y"].most else [[0]]
        units = stated if self._lopsided else self._kinship.sets
        self._draws = numbered(joined(units, self._operators, np.concatenate(nodes)))
        self._result = Division(
            unit=self._kind(), kinship=self._kinship, by_operator=self._unit == "operator"
        )

    def _choose_unit(self) -> Unit:
        settings, pool, test = self._settings, self._pool, self._test
        if test is None:
            possible, reason = self._count > 1, "there is only one"
        else:
            possible = not np.isin(test.operators, pool.operators).all()
            reason = f"every operator of {test.name} is also in the training files"
        if self._count == 1 and lists_operators(pool):  # their alpha is hidden
            possible |= bool(settings.independent) or pool.members[0].operators >= FEW
        if possible and pool.spaces["y"].most:
            possible = (
                count(joined(pool.operators, pool.nodes(np.arange(len(pool))))) == self._count
            )
            reason = "the meshes of one operator differ in size, so each function stands alone"
        if settings.unit == "operator" and not possible:
            raise InputError(f"split: the test needs operators of its own, but {reason}")
        return settings.unit or ("operator" if possible else "function")

    def _kind(self) -> Kind:
        grouped = self._pool.groups is not None
        if self._unit == "operator":
            return "group" if grouped and (self._mixed or len(self._recurring)) else "operator"
        return "group" if grouped or count(self._draws[self._own]) < len(self._pool) else "function"

    def divide(self) -> Division:
        pool, result, kinship = self._pool, self._result, self._kinship
        known = self._known_dependence()
        sets, declared = count(kinship.sets[self._own]), self._declared
        few = sets < _LEAST_TO_SPARE
        within = few and result.unit == "operator" and count(self._draws[self._own]) < len(pool)
        settings, others = self._settings, {"test": self._test, "ood": self._ood}
        validation = 0.1 if settings.validation is None else settings.validation
        # A useful hold-out does not wait for the card's word, so that giving it moves no sample.
        certifiable = not known and (declared or sets >= FEW)
        shares: dict[Split, float] = {
            "test": 0 if self._test else settings.test or 0.2,
            "validation": 0 if within else validation,
            "holdout": 0.1 * certifiable if settings.holdout is None else settings.holdout,
        }
        outside = np.repeat(list(others), [len(other or ()) for other in others.values()])
        names = assign(kinship, shares, outside)
        self._cut(names, validation * within)
        self._add_test(names)
        if self._ood:
            self._add_ood(self._ood, names)
        self._describe(names)
        result.dependence = known or (None if declared else question(self._word, pool.name))
        return result

    @property
    def _declared(self) -> bool:
        return bool(self._settings.independent) or self._pool.groups is not None

    @property
    def _word(self) -> str:
        """What the user would call a draw."""
        return "row" if self._settings.table else self._unit

    def _known_dependence(self) -> str | None:
        """Why the sets are not independent draws from one distribution, whatever the card says."""
        counts = np.bincount(self._kinship.sets[self._own])
        if self._settings.independent is False:
            return f"the card says that the {self._result.unit}s are not independent"
        if self._kinship.series is not None:
            return "needs independent samples, but these are one series in time"
        if self._fixed:
            return (
                f"needs samples from one distribution, but these come from {self._count:,} fixed "
                "operators. One operator's samples alone can be certified"
            )
        if self._lopsided:
            return (
                "needs draws of equal weight, but some sets of related samples are far larger than "
                "others. Leave out the repeats, or run the large sets as a file of their own"
            )
        if self._pool.groups is None and counts.max() > max(5 * counts.mean(), counts.sum() / 20):
            return (
                f"needs draws of equal weight, but {counts.max():,} of the {counts.sum():,} "
                f"samples belong together, and most others stand alone. {GROUP}"
            )
        return None

    def _cut(self, names: Names, within: float) -> None:
        """Fills in the splits of `path`. `within` is the share of functions that validate."""
        pool, result, draws = self._pool, self._result, self._draws
        sets = self._kinship.sets[self._own]
        order = ranking(np.bincount(sets)).argsort()[sets].argsort(kind="stable")
        if within:
            self._validate_within(names, within)
        for split in ("validation", "holdout", "test", "train"):
            samples = order[names[order] == split]
            samples = self._scored(samples) if split in ("holdout", "test") else samples
            # Related functions train as they are. Only their scores need a row for each draw.
            alone = (
                split in ("train", "validation")
                and self._unit == "function"
                and pool.groups is None
            )
            result.rows[split] = pool, samples[:, None] if alone else rows_of(samples, draws)
        train = result.rows["train"][1]
        if not len(train):
            raise self._nothing_new()
        lone = count(sets[train[:, 0]]) == len(train) and not self._kinship.crossed
        result.iid_training = lone and not within and not repeats(train).any()
        if not len(result.rows["validation"][1]):
            result.rows["validation"] = result.rows["train"]
            result.caveats.append(
                "no samples are left for validation, so it uses the training ones"
            )

    def _scored(self, samples: Indices) -> Indices:
        """Fixed operators and sets of unlike size are tested whole. Other rows are unrelated."""
        whole = self._fixed or self._lopsided
        return samples if whole else independent(samples, self._draws, self._kinship)

    def _validate_within(self, names: Names, share: float) -> None:
        """Takes the validation samples from the functions of the training operators."""
        train = np.flatnonzero(names == "train")
        # Neighbours belong together if they are windows or a group, so those are not shuffled.
        ordered = self._kinship.frames.shared().size or self._pool.groups is not None
        keys = train if ordered else Streams.seeded("validation").uniform(len(train)).numpy()
        train = train[np.lexsort((keys, self._draws[train]))]
        draws = self._draws[train]
        places, width = np.arange(len(train)) - np.searchsorted(draws, draws), sizes(draws)
        kept = np.round((1 - share) * width).clip(1, (width - 1).clip(min=1))
        names[train[places >= kept]] = "validation"
        self._result.caveats.append("with so few operators, validation uses the training ones")

    def _nothing_new(self) -> InputError:
        kinship, path = self._kinship, (self._test or self._pool).members[0].path
        if not (reasons := [*kinship.reasons, *(each.reason for each in kinship.crossed)]):
            if self._test:
                return InputError(
                    f"{path}: all its groups are in the training files too, so none is new"
                )
            what = "group" if self._result.unit == "group" else "sample"
            return InputError(f"{path}: one {what} is too few to train and test on")
        return InputError(
            f"{path}: no sample is left to test on, since the training samples include those that "
            f"{' or '.join(dict.fromkeys(reasons))}. The error on them would be too low"
        )

    def _outside(self, pool: Pool, names: Names, split: Split) -> Indices:
        """The rows of test or ood files that are new, as numbers within their own pool."""
        samples = self._scored(np.flatnonzero(names == split))
        rows = rows_of(samples, self._draws) - self._result.numbers(pool, np.zeros(1, np.int64))
        if left_out := len(pool) - count(rows):
            self._result.caveats.append(f"{left_out:,} samples of {pool.name} are left out")
        return rows

    def _add_test(self, names: Names) -> None:
        pool, test, result = self._pool, self._test, self._result
        if test:
            result.rows["test"] = test, self._outside(test, names, "test")
            result.ordered_test = True
        if not len(rows := result.rows["test"][1]):
            raise self._nothing_new()
        if test is None:
            if result.unit == "operator" and len(rows) <= 3 and self._count <= len(pool.members):
                files = ", ".join(pool.members[i].path.name for i in pool.owners(rows[:, 0]))
                result.caveats.append(
                    f"the test is on {files}; `split: function` tests every operator"
                )
            return
        differences = point_differences(pool, test)
        traits = [other_trait(member.layout, test.members[0].layout) for member in pool.members]
        differences += [f"another operator: {traits[0]}"] * all(traits)
        if self._unit == "function" and not np.isin(test.operators, pool.operators).all():
            differences.append("operators that the training files lack")
        drawn = ("u", "y") if self._unit == "function" else ("alpha", "u", "y")
        compared = [name for name in drawn if pool.values(name) and name not in test.resampled]
        own = independent(np.arange(len(pool)), self._draws, self._kinship)
        sides = (pool, own[one_of_each(self._draws[own])]), (test, shuffled(rows, "one")[:, 0])
        # Dependent samples overstate the evidence. No certificate is at stake for them.
        level = 1e-6 if self._known_dependence() else 1e-3
        if not differences and (other := value_difference(*sides, compared, level)):
            differences.append(other)
        if differences:
            result.caveats.append(f"the test has {' and '.join(differences)}")
            result.shift = (
                f"a certificate would not cover the test, which has {differences[0]}. Without "
                "test files, a share of `path` is tested and certified"
            )

    def _add_ood(self, ood: Pool, names: Names) -> None:
        """Halves the new rows of the `ood` files, for their test and their hold-out."""
        rows, result = self._outside(ood, names, "ood"), self._result
        rows = rows[Streams.seeded("split").uniform(len(rows)).argsort().numpy()]
        result.rows["ood"], result.ood_tested = (ood, rows), (len(rows) + 1) // 2
        own = result.numbers(ood, np.sort(rows[:, 0]))
        if self._search.stretches(own) is not None or (
            self._unit == "function" and count(ood.operators) > 1
        ):
            result.ood_tested = len(rows)
            result.caveats.append(f"a certificate for {ood.name} needs independent samples")

    def _describe(self, names: Names) -> None:
        """Writes the scope of a certificate, and notes on what was done about related samples."""
        pool, result, kinship = self._pool, self._result, self._kinship
        selected = any(v.leaves_out_rows for member in pool.members for v in member.views["y"])
        unit = "row" if self._settings.table and result.unit == "function" else result.unit
        result.scope = (
            f"covers new {unit}s drawn like those {'selected from' if selected else 'of'} "
            f"{pool.name}, which the card says are independent draws"
        )
        if self._count > 1 and np.isin(pool.operators, self._recurring).all():
            result.scope += f", for these {self._count:,} values of alpha only"
        elif self._count == 1 and result.unit != "operator" and not self._settings.table:
            result.scope += ", for this one operator only"
        if (inputs := count(kinship.profiles.inputs)) < min(MODES, len(pool) / 2):
            result.scope += f", for their {f'{inputs} inputs' if inputs > 1 else 'one input'} only"
        if self._test:
            result.scope += f"; {self._test.name} is taken to be drawn alike"
        if self._fixed:
            result.caveats.append("the test is on the training operators, and on no new one")
        if kinship.series is not None:
            result.caveats += [_SERIES] * (not self._test)
        if found := [reason for reason in kinship.reasons if reason != _SAME_ALPHA]:
            result.caveats.append(
                f"samples that {' or '.join(dict.fromkeys(found))} stay in one split, and count as "
                f"one draw. That leaves {count(kinship.sets[self._own]):,} draws"
            )
        for reason in dict.fromkeys(relation.reason for relation in kinship.crossed):
            result.caveats.append(
                f"samples that {reason} run across the {result.unit}s, so both are split, and only "
                "samples that are new in both ways are scored"
            )
        train, given = result.rows["train"][1], (names == "train").sum()
        if count(train) < max(given, train.size):
            result.caveats.append(
                f"every {result.unit} trains with {train.shape[1]:,} functions: those with fewer "
                f"repeat theirs, and {count(train):,} of the {given:,} functions are used"
            )

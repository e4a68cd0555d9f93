"""Cuts the draws of a card's files into training, validation, hold-out and test rows."""

import numpy as np

from mnobench import InputError
from mnobench.api import Split, Streams
from mnobench_files.layouts.labels import count, repeats, sizes
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import Indices
from mnobench_files.splitting.cutting import assign, complete, independent, ranking, rows_of
from mnobench_files.splitting.draws import FEW, Draws
from mnobench_files.splitting.scope import notes_on, question, scope_of
from mnobench_files.splitting.shift import differences_of
from mnobench_files.splitting.splits import Splits
from mnobench_files.splitting.stated import Names, StatedSplit

_LEAST_TO_SPARE = 10  # with fewer operators, none is spent on validation


class Splitter:
    """Fills in `Splits`, with a caveat for each sample that is left out or repeated."""

    def __init__(self, draws: Draws) -> None:
        self._draws, self._pool, self._relations = draws, draws.pool, draws.relations
        self._declared = bool(draws.settings.independent) or draws.pool.groups is not None
        self._result = Splits(
            unit=draws.kind, relations=draws.relations, by_operator=draws.unit == "operator"
        )

    def split(self) -> Splits:
        pool, result, draws = self._pool, self._result, self._draws
        settings, others = draws.settings, {"test": draws.test, "ood": draws.ood}
        stated = draws.stated
        divided = np.flatnonzero(stated.names == "train") if stated else draws.own
        sets = count(self._relations.sets[divided])
        few = sets < _LEAST_TO_SPARE
        within = few and draws.kind == "operator" and count(draws.labels[draws.own]) < len(pool)
        validation = 0.1 if settings.validation is None else settings.validation
        # Enough draws get a hold-out even without `independent`, so that adding it moves no sample.
        certifiable = not draws.dependence and (self._declared or sets >= FEW)
        shares: dict[Split, float] = {
            "test": 0 if draws.test else settings.test or 0.2,
            "validation": 0 if within else validation,
            "holdout": 0.1 * certifiable if settings.holdout is None else settings.holdout,
        }
        if stated:
            names = self._as_stated(stated, shares)
            within = within and not stated.rows.validation
        else:
            outside = np.repeat(list(others), [len(other or ()) for other in others.values()])
            names = assign(self._relations, shares, outside)
        self._cut(names, validation * within)
        if not len(result.rows["validation"][1]):
            result.rows["validation"] = result.rows["train"]
            result.caveats.append(
                "no samples are left for validation, so it uses the training ones"
            )
        self._add_test(names)
        if draws.ood:
            self._add_ood(draws.ood, names)
        return self._described(names)

    def pooled(self) -> Splits:
        """All samples as each of the three splits that a fit needs. `folds` divides them."""
        draws, relations, result = self._draws, self._relations, self._result
        if relations.series is not None or relations.crossed:
            why = "the samples are one series in time"
            if relations.crossed:
                why = f"samples that {relations.crossed[0].reason} run across the others"
            raise InputError(
                f"folds: in {self._pool.name}, {why}, so no folds keep related ones apart"
            )
        nothing: dict[Split, float] = {"test": 0, "validation": 0, "holdout": 0}
        names = complete(relations, nothing, np.full(len(self._pool), "train"))
        self._cut(names, 0)
        result.rows["test"] = result.rows["validation"] = result.rows["train"]
        if draws.ood:
            self._add_ood(draws.ood, names)
        return self._described(names)

    def _described(self, names: Names) -> Splits:
        pool, result, draws = self._pool, self._result, self._draws
        result.scope, result.dependence = scope_of(draws), draws.dependence
        result.caveats += notes_on(draws)
        train, given = result.rows["train"][1], (names == "train").sum()
        if count(train) < max(given, train.size):
            result.caveats.append(
                f"every {draws.kind} trains with {train.shape[1]:,} functions: those with fewer "
                f"repeat theirs, and {count(train):,} of the {given:,} functions are used"
            )
        if not (draws.dependence or self._declared):
            result.undeclared = True
            result.dependence = question("row" if draws.settings.table else draws.unit, pool.name)
        return result

    def _as_stated(self, stated: StatedSplit, shares: dict[Split, float]) -> Names:
        """The split that the card states. It may leak only if the card gives up certificates."""
        if leak := stated.leak(self._relations):
            if self._draws.settings.independent is not False:
                raise InputError(
                    f"rows: in {self._pool.name}, {leak}. So the errors would be too low. Choose "
                    "other rows, or leave out `rows`. `independent: false` runs this split as it "
                    "is, without a certificate"
                )
            self._result.caveats.append(f"the stated split leaks, which lowers errors: {leak}")
        left = {split: share * (split not in stated.names) for split, share in shares.items()}
        return complete(self._relations, left, stated.names)

    def _cut(self, names: Names, within: float) -> None:
        """Fills in the splits of `path`. `within` is the share of functions that validate."""
        pool, result, draws = self._pool, self._result, self._draws
        sets = self._relations.sets[draws.own]
        order = ranking(np.bincount(sets)).argsort()[sets].argsort(kind="stable")
        if within:
            self._validate_within(names, within)
        ungrouped = draws.unit == "function" and pool.groups is None
        for split in ("validation", "holdout", "test", "train"):
            samples = order[names[order] == split]
            samples = np.sort(samples) if draws.stated and split == "test" else samples
            samples = self._scored(samples) if split in ("holdout", "test") else samples
            # Related functions train as they are. Only their scores need a row for each draw.
            alone = split in ("train", "validation") and ungrouped
            result.rows[split] = pool, samples[:, None] if alone else rows_of(samples, draws.labels)
        train = result.rows["train"][1]
        if not len(train):
            raise self._nothing_new()
        lone = count(sets[train[:, 0]]) == len(train) and not self._relations.crossed
        result.iid_training = lone and not within and not repeats(train).any()

    def _scored(self, samples: Indices) -> Indices:
        """Fixed operators and sets of unlike size are tested whole. Other rows are unrelated."""
        whole = self._draws.fixed or self._draws.as_listed
        return samples if whole else independent(samples, self._draws.labels, self._relations)

    def _validate_within(self, names: Names, share: float) -> None:
        """Takes the validation samples from the functions of the training operators."""
        train = np.flatnonzero(names == "train")
        # Neighbours belong together if they are windows or a group, so those are not shuffled.
        ordered = self._relations.frames.shared().size or self._pool.groups is not None
        keys = train if ordered else Streams.seeded("validation").uniform(len(train)).numpy()
        train = train[np.lexsort((keys, self._draws.labels[train]))]
        draws = self._draws.labels[train]
        places, width = np.arange(len(train)) - np.searchsorted(draws, draws), sizes(draws)
        kept = np.round((1 - share) * width).clip(1, (width - 1).clip(min=1))
        names[train[places >= kept]] = "validation"
        self._result.caveats.append("with so few operators, validation uses the training ones")

    def _nothing_new(self) -> InputError:
        relations, path = self._relations, (self._draws.test or self._pool).shards[0].path
        if not (reasons := [*relations.reasons, *(each.reason for each in relations.crossed)]):
            if self._draws.test:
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
        rows = rows_of(samples, self._draws.labels) - self._result.offset(pool)
        stated = self._draws.stated and split == "test"  # `_add_test` counts those
        if (left_out := len(pool) - count(rows)) and not stated:
            self._result.caveats.append(f"{left_out:,} samples of {pool.name} are left out")
        return rows

    def _add_test(self, names: Names) -> None:
        pool, test, result, stated = self._pool, self._draws.test, self._result, self._draws.stated
        if test:
            result.rows["test"] = test, self._outside(test, names, "test")
        result.ordered_test = bool(test or stated)
        if not len(rows := result.rows["test"][1]):
            raise self._nothing_new()
        if stated and not count(rows) == rows.size == (given := (names == "test").sum()):
            result.caveats.append(
                f"the test is not the plain mean over its {given:,} stated samples: each "
                f"{result.unit} weighs the same, and {count(rows):,} samples are used"
            )
        if not (test or stated):
            one_file_each = self._draws.operators <= len(pool.shards)
            if result.unit == "operator" and len(rows) <= 3 and one_file_each:
                files = ", ".join(pool.shards[i].path.name for i in pool.owners(rows[:, 0]))
                result.caveats.append(
                    f"the test is on {files}; `split: function` tests every operator"
                )
            return
        if differences := differences_of(self._draws, test or pool, rows):
            cause = "test files" if test else "`rows`"
            result.caveats.append(f"the test has {' and '.join(differences)}")
            result.shift = (
                f"a certificate would not cover the test, which has {differences[0]}. Without "
                f"{cause}, a share of `path` is tested and certified"
            )

    def _add_ood(self, ood: Pool, names: Names) -> None:
        """Halves the new rows of the `ood` files, for their test and their hold-out."""
        rows, result = self._outside(ood, names, "ood"), self._result
        rows = rows[Streams.seeded("split").uniform(len(rows)).argsort().numpy()]
        result.rows["ood"], result.ood_tested = (ood, rows), (len(rows) + 1) // 2
        own = result.offset(ood) + np.sort(rows[:, 0])
        if self._draws.search.stretches(own) is not None or (
            self._draws.unit == "function" and count(ood.operators) > 1
        ):
            result.ood_tested = len(rows)
            result.caveats.append(f"a certificate for {ood.name} needs independent samples")

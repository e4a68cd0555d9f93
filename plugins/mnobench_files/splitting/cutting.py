"""Assigns the rows of a pool to the splits."""

import numpy as np

from mnobench import InputError
from mnobench.api import Split, Streams
from mnobench_files.layouts.labels import one_of_each, shuffled
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import Indices
from mnobench_files.splitting.division import Division, Wishes
from mnobench_files.splitting.units import Units

_LEAST_TO_SPARE = 10  # with fewer operators, none is spent on validation


def cut(
    result: Division,
    pool: Pool,
    units: Units,
    wishes: Wishes,
    rows: Indices,
    bundles: Indices,
    *,
    has_test: bool,
    ordered: bool,
) -> None:
    """Fills in `result.rows`. Rows with equal `bundles` labels stay in one split.

    `ordered` says that neighbouring functions of an operator belong together.
    """
    order = Streams.seeded("split").uniform(int(bundles.max()) + 1).argsort().numpy()
    if len(order) < min(3, units.count):
        bundles, order = units.draws[rows[:, 0]], np.arange(units.count)[::-1]
        result.caveats.append(
            "the samples are all connected, so they are split in their order, training first, "
            "and errors may be too low"
        )
    within = result.unit == "operator" and len(order) < _LEAST_TO_SPARE and rows.shape[1] > 1
    validation = 0.1 if wishes.validation is None else wishes.validation
    shares: dict[Split, float] = {
        "test": 0 if has_test else wishes.test or 0.2,
        "validation": 0 if within else validation,
        "holdout": 0.1 * (not result.dependence) if wishes.holdout is None else wishes.holdout,
    }
    sizes: dict[Split, int] = {"train": len(order)}
    for split, share in shares.items():
        sizes[split] = min(max(round(share * len(order)), share > 0), sizes["train"] - 1)
        sizes["train"] -= sizes[split]
    if shares["test"] and not sizes["test"]:
        what = "group" if result.unit == "group" else "sample"
        raise InputError(f"{pool.members[0].path}: one {what} is too few to train and test on")
    ranked = rows[order.argsort()[bundles].argsort(kind="stable")]
    ends = np.concatenate([[0], np.bincount(bundles)[order].cumsum()])
    start = 0
    for split in ("validation", "holdout", "test", "train"):
        chosen = ranked[ends[start] : ends[start + sizes[split]]]
        if units.mixed and split in ("holdout", "test") and len(chosen):
            chosen = chosen[one_of_each(units.draws[chosen[:, 0]])]
        result.rows[split] = pool, chosen
        start += sizes[split]
    if units.mixed:
        result.iid_training = False
        result.caveats.append(
            "groups hold several operators, so one random sample of each is held out or tested"
        )
    if within and validation:
        _validate_within(result, pool, validation, ordered=ordered)
    elif not sizes["validation"]:
        result.rows["validation"] = result.rows["train"]
        result.caveats.append("no samples are left for validation, so it uses the training ones")
    if result.unit == "operator" and 0 < sizes["test"] <= 3 and len(rows) <= len(pool.members):
        owners = pool.owners(result.rows["test"][1][:, 0])
        names = ", ".join(pool.members[i].path.name for i in owners)
        result.caveats.append(f"the test is on {names}; `split: function` tests every operator")


def _validate_within(result: Division, pool: Pool, share: float, *, ordered: bool) -> None:
    """Takes the validation samples from the functions of the training operators."""
    train = result.rows["train"][1]
    if not ordered:
        train = shuffled(train, "validation")
    kept = max(1, min(round((1 - share) * train.shape[1]), train.shape[1] - 1))
    result.rows["train"] = pool, np.sort(train[:, :kept])
    result.rows["validation"] = pool, np.sort(train[:, kept:])
    result.iid_training = False
    result.caveats.append("with so few operators, validation uses the training ones")

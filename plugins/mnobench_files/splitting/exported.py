"""The splits of an export, which are stored with it."""

from collections.abc import Mapping

import numpy as np

from mnobench.api import Split
from mnobench_files.layouts.labels import count
from mnobench_files.layouts.mapping import Export
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.shard import Shard
from mnobench_files.relations.sets import Relations
from mnobench_files.splitting.scope import question
from mnobench_files.splitting.splits import Splits


def as_exported(shards: Mapping[Split, Shard], export: Export, independent: bool | None) -> Splits:
    """The stored splits, with what the header says that they cover."""
    problem, pools = export.problem, {split: Pool([m]) for split, m in shards.items()}
    dependence, undeclared = None, problem.iid_undeclared
    if not problem.iid_operators:
        dependence = problem.scope or "the file says that its rows are not independent"
    elif export.unchecked:
        dependence, undeclared = question(problem.unit, pools["train"].name), True
    if independent is False:
        dependence = f"the card says that the {problem.unit}s are not independent"
    answered = undeclared and independent
    splits = Splits(
        unit=problem.unit,
        relations=Relations(list(pools.values())),
        by_operator=problem.unit == "operator",
        dependence=None if answered else dependence,
        undeclared=undeclared and independent is None,
        scope=f"covers new {problem.unit}s drawn like the file's" if answered else problem.scope,
        shift=export.test_shift,
        caveats=list(export.caveats),
        failed=export.failed,
        iid_training=problem.iid_training,
        ordered_functions=export.from_files,
        ordered_test=export.from_files,
    )
    for split, pool in pools.items():
        splits.rows[split] = pool, np.arange(len(pool)).reshape(-1, pool.shards[0].width)
    if export.unchecked:
        _drop_seen(splits)
    return splits


def _drop_seen(splits: Splits) -> None:
    """Leaves out the scored rows that have an input of training, or a copy of a training sample."""
    signatures, rows = splits.relations.signatures, splits.rows
    fitted = (rows["train"], rows["validation"])
    seen = np.concatenate([splits.offset(pool) + own.ravel() for pool, own in fitted])
    for split in rows.keys() - {"train", "validation"}:
        pool, own = rows[split]
        for digests in (signatures.inputs, signatures.copies):
            if count(digests) > 1:
                own = own[~np.isin(digests[splits.offset(pool) + own], digests[seen]).any(1)]
        rows[split] = pool, own

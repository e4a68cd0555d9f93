"""The splits of an export, which are stored with it."""

from collections.abc import Mapping

import numpy as np

from mnobench.api import Split
from mnobench_files.layouts.labels import count
from mnobench_files.layouts.mapping import Export
from mnobench_files.layouts.member import Member
from mnobench_files.layouts.pool import Pool
from mnobench_files.relations.kinship import Kinship
from mnobench_files.splitting.division import Division
from mnobench_files.splitting.splits import UNSAID, question


def as_exported(
    members: Mapping[Split, Member], export: Export, independent: bool | None
) -> Division:
    """The stored splits, with what the header says that they cover."""
    problem, pools = export.problem, {split: Pool([m]) for split, m in members.items()}
    dependence = None
    if not problem.iid_operators:
        dependence = problem.scope or "the file says that its rows are not independent"
    if export.unchecked and not dependence:
        dependence = question(problem.unit, pools["train"].name)
    if independent is False:
        dependence = f"the card says that the {problem.unit}s are not independent"
    answered = independent and dependence and dependence.startswith(UNSAID)
    division = Division(
        unit=problem.unit,
        kinship=Kinship(list(pools.values())),
        by_operator=problem.unit == "operator",
        dependence=None if answered else dependence,
        scope=f"covers new {problem.unit}s drawn like the file's" if answered else problem.scope,
        shift=export.test_shift,
        caveats=list(export.caveats),
        iid_training=problem.iid_training,
        ordered_functions=export.from_files,
        ordered_test=export.from_files,
    )
    for split, pool in pools.items():
        division.rows[split] = pool, np.arange(len(pool)).reshape(-1, pool.members[0].width)
    if export.unchecked:
        _drop_seen(division)
    return division


def _drop_seen(division: Division) -> None:
    """Leaves out the scored rows that have an input of training, or a copy of a training sample."""
    profiles, rows = division.kinship.profiles, division.rows
    seen = np.concatenate([division.numbers(*rows[s]).ravel() for s in ("train", "validation")])
    for split in rows.keys() - {"train", "validation"}:
        pool, own = rows[split]
        for digests in (profiles.inputs, profiles.copies):
            if count(digests) > 1:
                own = own[~np.isin(digests[division.numbers(pool, own)], digests[seen]).any(1)]
        rows[split] = pool, own

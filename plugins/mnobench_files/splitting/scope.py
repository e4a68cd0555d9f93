"""Says in words what a certificate covers, and what the split did about related samples."""

from collections.abc import Iterator

import numpy as np

from mnobench_files.layouts.labels import count
from mnobench_files.relations.neighbours import MODES
from mnobench_files.splitting.draws import SAME_ALPHA, Draws


def question(unit: str, name: str) -> str:
    """The reason that there is no certificate until a card says how its samples were drawn."""
    return (
        f"needs to know how the samples were drawn. Is each {unit} of {name} a separate random "
        "draw? If so, add `independent: true` to the settings. If some belong together, such as "
        "the parts of one run or specimen, give `group` the key or column of their label"
    )


def scope_of(draws: Draws) -> str:
    """What a certificate covers if the draws are independent."""
    pool, relations = draws.pool, draws.relations
    selected = any(v.leaves_out_rows for shard in pool.shards for v in shard.views["y"])
    selected = selected or draws.stated is not None
    unit = "row" if draws.settings.table and draws.kind == "function" else draws.kind
    scope = (
        f"covers new {unit}s drawn like those {'selected from' if selected else 'of'} "
        f"{pool.name}, which the card says are independent draws"
    )
    if draws.operators > 1 and np.isin(pool.operators, draws.recurring).all():
        scope += f", for these {draws.operators:,} values of alpha only"
    elif draws.operators == 1 and draws.kind != "operator" and not draws.settings.table:
        scope += ", for this one operator only"
    if (inputs := count(relations.signatures.inputs)) < min(MODES, len(pool) / 2):
        scope += f", for their {f'{inputs} inputs' if inputs > 1 else 'one input'} only"
    if draws.test:
        scope += f"; {draws.test.name} is taken to be drawn alike"
    return scope


def notes_on(draws: Draws) -> Iterator[str]:
    relations = draws.relations
    if draws.fixed and not (draws.stated and draws.settings.unit):  # then it may have new ones
        yield "the test is on the training operators, and on no new one"
    if draws.stated and draws.settings.independent is False:  # no relation has moved a sample
        return
    if relations.series is not None and not (draws.test or draws.stated):
        yield "the samples are one series in time, so the test is its end, and training its start"
    if found := [reason for reason in relations.reasons if reason != SAME_ALPHA]:
        yield (
            f"samples that {' or '.join(dict.fromkeys(found))} stay in one split, and count as "
            f"one draw. That leaves {count(relations.sets[draws.own]):,} draws"
        )
    for reason in dict.fromkeys(
        relation.reason for relation in relations.crossed if not draws.stated
    ):
        yield (
            f"samples that {reason} run across the {draws.kind}s, so both are split, and only "
            "samples that are new in both ways are scored"
        )

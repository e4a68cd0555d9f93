"""Assigns each sample to a split, so that no scored sample is related to one that a model sees."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from mnobench.api import Split, Streams
from mnobench.api.marks import joined
from mnobench_files.layouts.labels import by_label, numbered, one_of_each, sizes
from mnobench_files.layouts.views import Indices
from mnobench_files.relations.sets import Relations
from mnobench_files.splitting.stated import Names

_ORDER: tuple[Split, ...] = ("validation", "holdout", "test", "train")
_IN_TIME: tuple[Split, ...] = ("train", "validation", "holdout", "test")


def assign(relations: Relations, shares: Mapping[Split, float], others: Names) -> Names:
    """The split of every sample. `others` has those of the samples after `path`, by their file."""
    sets = relations.sets
    names = _divided(relations, shares, np.concatenate([np.full(relations.own, "train"), others]))
    for i, relation in enumerate(relations.crossed):
        # A label that several sets share gets a split too. A sample must have both in the same one.
        shared = sizes(relation.labels) > sizes(joined(relation.labels, sets))
        theirs = _allocate(
            relation.labels[shared], {**shares, "test": shares["test"] or 0.2}, f"{i}"
        )
        wanted = np.where(names == "ood", "test", names)[shared]
        names[shared] = np.where(theirs == wanted, names[shared], "")
    return np.where(_follow_from_seen(relations, names), "", names)


def complete(relations: Relations, shares: Mapping[Split, float], stated: Names) -> Names:
    """The split of every sample, where a card states some. The shares come out of "train"."""
    ood = np.full(len(relations.sets) - len(stated), "ood")
    names = _divided(relations, shares, np.concatenate([stated, ood]))
    return np.where(_follow_from_seen(relations, names) & (names == "ood"), "", names)


def _divided(relations: Relations, shares: Mapping[Split, float], names: Names) -> Names:
    """Gives the other splits their shares of the samples that are named "train"."""
    series, names = relations.series, names.astype("U10")
    order = series.order if series else np.arange(relations.own)
    order = order[names[order] == "train"]
    names[order] = _allocate(relations.sets[order], shares, "split", in_time=bool(series))
    return names


def _follow_from_seen(relations: Relations, names: Names) -> NDArray[np.bool_]:
    """Which samples of the tests are related to one of another split."""
    sets, seen = relations.sets, np.isin(names, ("train", "validation", "holdout"))
    related = np.isin(sets, sets[seen])
    if relations.series:
        pairs = relations.series.overlaps
        related[pairs[:, seen[pairs].any(0)].ravel()] = True
    return related & ~seen


def _allocate(
    labels: Indices, shares: Mapping[Split, float], seed: str, *, in_time: bool = False
) -> Names:
    """Gives each split its share of the labels: at random, or else in their order."""
    labels = numbered(labels)
    counts = np.bincount(labels)
    left, wanted = len(counts), {}
    for split, share in shares.items():
        wanted[split] = min(max(round(share * len(counts)), share > 0), left - 1)
        left -= wanted[split]
    order = _IN_TIME if in_time else _ORDER
    names = np.empty(len(counts), "U10")
    names[np.arange(len(counts)) if in_time else ranking(counts, seed)] = np.repeat(
        order, [wanted.get(split, left) for split in order]
    )
    return names[labels]


def ranking(counts: Indices, seed: str = "split") -> Indices:
    """Sets of these sizes in a random order. One with most samples comes last, to train on."""
    keys = Streams.seeded(seed).uniform(len(counts)).numpy()
    return (keys + (counts > 2 / 3 * counts.sum())).argsort()


def rows_of(samples: Indices, draws: Indices) -> Indices:
    """[A, U]: some samples with a row for each draw, in their order."""
    return samples[by_label(draws[samples])] if len(samples) else np.zeros((0, 1), np.int64)


def independent(samples: Indices, draws: Indices, relations: Relations) -> Indices:
    """The samples that make unrelated rows: one draw of each set, with labels of its own."""
    if not len(samples):
        return samples
    chosen = draws[samples[one_of_each(relations.sets[samples])]]
    samples = samples[np.isin(draws[samples], chosen)]
    for relation in relations.crossed:
        labels, own = relation.labels[samples], draws[samples]
        # Each label goes to the draw that has the fewest so far.
        taken, load = dict[int, int](), dict.fromkeys(own.tolist(), 0)
        order = np.lexsort((Streams.seeded("pairs").uniform(len(own)).numpy(), labels))
        for part in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
            taken[labels[part[0]]] = draw = min(own[part].tolist(), key=load.__getitem__)
            load[draw] += 1
        samples = samples[own == [taken[label] for label in labels]]
    return samples

"""Looks for each kind of relation in turn. Every step starts from the sets of the one before."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mnobench.api.marks import joined, mark
from mnobench_files.layouts.labels import (
    by_label,
    components,
    count,
    first_of_each,
    isolated,
    one_of_each,
    sizes,
)
from mnobench_files.layouts.views import Indices
from mnobench_files.readers.errors import printable
from mnobench_files.relations import columns, series
from mnobench_files.relations.frames import moved
from mnobench_files.relations.neighbours import MODES, Rows, clusters, paths
from mnobench_files.relations.overlaps import confirmed
from mnobench_files.relations.sets import Relation, Relations, Series
from mnobench_files.relations.signatures import is_short

_ONE_RUN = (
    "If they come from one run, store them in the order of time, and the test is its end. Or add "
    "other runs"
)
_FEW_INPUTS = (
    "If no other input will ever matter, say so by giving `group` a label for each separate draw, "
    "such as the number of its run"
)


class RelationSearch:
    def __init__(self, relations: Relations) -> None:
        self._relations, self._signatures = relations, relations.signatures
        self._pool, self._own = relations.pools[0], relations.own
        self._grouped = self._pool.groups is not None

    def run(self, *, confirm: bool = False) -> None:
        """Adds the relations that the files show. Raises `InputError` if no sample can be new.

        With `confirm`, overlaps in u count only if the samples themselves bear them out.
        """
        relations, listed = self._relations, count(self._relations.sets[: self._own])
        frames = relations.frames
        self._overlap(
            frames.shared(), frames.total, "share frames, as the windows of one trajectory do"
        )
        for relation in self._equal():
            relations.add(relation)
        pieces = self._signatures.pieces
        pairs = confirmed(relations.pools, pieces) if confirm else moved(*pieces.T)
        self._overlap(pairs, len(relations.sets), "overlap in u, as patches do")
        for relation in self._labelled():
            relations.add(relation)
        for relation in self._near():
            # Two inferred relations that cross are more likely the two factors of a sweep.
            relations.add(relation, may_cross=listed < self._own)
        self._in_time()
        if count(relations.sets[: self._own]) == 1 < listed and not relations.pools[1:]:
            cause = f"all samples are connected by those that {relations.reasons[-1]}"
            raise relations.refusal(cause, _ONE_RUN)
        firsts = first_of_each(relations.sets[: self._own])
        if not relations.series and series.continue_each_other(self._pool, firsts):
            raise relations.refusal("most samples end where another begins, as windows of a run do")

    def _overlap(self, pairs: Indices, total: int, reason: str) -> None:
        """Joins pairs of samples, unless they chain all of `path` together in its own order."""
        relations, own = self._relations, self._own
        if relations.series or not pairs.size:
            return
        labels = components(total, pairs)[: len(relations.sets)]
        steps = np.abs(np.subtract(*pairs[:, pairs.max(0) < own]))
        if count(labels[:own]) == 1 and steps.size and np.quantile(steps, 0.9) <= max(1, own / 4):
            relations.series = Series(np.arange(own), pairs[:, pairs.max(0) < len(labels)])
        else:
            relations.add(Relation(labels, reason))

    def _equal(self) -> Iterator[Relation]:
        """Equal inputs, copies under a symmetry, and inputs with an equal channel."""
        signatures, own = self._signatures, slice(self._own)
        inputs = count(signatures.inputs[own])
        few = (
            inputs < MODES
            and count(joined(signatures.inputs, self._relations.sets)[own]) > 2 * inputs
        )
        if inputs > 1 and not self._pool.shards[0].parametric:  # a constant input relates nothing
            if few:
                self._refuse_few(f"have only {inputs} different inputs")
            else:
                # An input that recurs by chance, as a state of rest, joins one operator's samples.
                own_too = np.where(self._recurs(signatures.inputs), signatures.operators, 0)
                yield Relation(joined(signatures.inputs, own_too), "have the same input")
        # Without an input function, many equal targets are a state that they all reach.
        is_field = self._pool.spaces["u"].axes and not few
        copies = signatures.copies if is_field else self._without_modes(signatures.copies)
        yield Relation(
            self._beyond_inputs(copies), "are copies under a shift, a flip or a change of sign"
        )
        for c, labels in enumerate(signatures.channels.T):
            if count(labels) > MODES:
                labels = isolated(self._beyond_inputs(labels), self._recurs(labels))
                yield Relation(labels, f"have the same channel {c} of u")

    def _refuse_few(self, cause: str) -> None:
        if not self._grouped:
            raise self._relations.refusal(f"its {self._own:,} samples {cause}", _FEW_INPUTS)

    def _recurs(self, labels: Indices) -> NDArray[np.bool_]:
        """Which samples have one of a few values that recur among many which do not."""
        own = labels[: self._own]
        repeated = np.unique(own[sizes(own) > 1])
        by_chance = len(repeated) <= MODES and (sizes(own) == 1).sum() >= columns.MANY
        return np.isin(labels, repeated) & by_chance

    def _beyond_inputs(self, labels: Indices) -> Indices:
        """The labels, without those that only join equal inputs: that relation is known."""
        return isolated(labels, sizes(labels) == sizes(joined(labels, self._signatures.inputs)))

    def _without_modes(self, labels: Indices) -> Indices:
        """The labels, without those that are too common to stand for one draw."""
        owners, shards = self._relations.owners, sizes(labels)
        within = np.where(sizes(joined(labels, owners)) == shards, sizes(owners), len(labels))
        return isolated(labels, shards * MODES > within)

    def _vector(self, name: str) -> bool:
        return is_short(self._pool.spaces[name])

    def _features(self, *names: str) -> Rows:
        parts = (getattr(self._signatures, n)[:, : None if self._vector(n) else 8] for n in names)
        return np.hstack(list(parts))

    def _across_pools(self, labels: Indices) -> Indices:
        """Labels that are equal in two pools only if the inputs bear that out, since a test file
        may number its runs from the same start."""
        owners = self._relations.owners
        if owners.any() and not columns.agree(labels, self._features("alpha", "u"), self._own):
            return joined(labels, owners)
        return labels

    def _labelled(self) -> Iterator[Relation]:
        """Repeated labels, in arrays that the card does not read or among the inputs."""
        pools = self._relations.pools
        if self._grouped:  # the card has said which labels count
            stated = [shard.groups() for pool in pools for shard in pool.shards]
            if pools[1:] and all(each is not None for each in stated):
                labels = columns.levels(np.concatenate(stated))  # type: ignore[arg-type]
                if columns.agree(labels, self._features("alpha", "u"), self._own):
                    yield Relation(labels, "are in the same group")
            return
        some = one_of_each(self._relations.sets[: self._own])
        shown = self._features("alpha", "u", "y")[some]
        for key, values in columns.unread(pools):
            labels = columns.levels(values)
            named = values.dtype.kind in "SU" and count(labels[some]) >= columns.MANY
            if columns.repeats_often(labels[some]) and (
                named or columns.sets_apart(labels[some], shown)
            ):
                yield Relation(self._across_pools(labels), f'have the same "{printable(key)}"')
        if vectors := [name for name in ("alpha", "u") if self._vector(name)]:
            for labels in columns.designs(self._features(*vectors), some, shown):
                yield Relation(labels, "agree in several inputs, as one design does")

    def _comparable(self, name: str) -> Rows:
        """The sketches of alpha or u. A short vector gets one scale, and loses its categories."""
        rows = getattr(self._signatures, name)
        if not self._vector(name):
            return rows
        own = rows[: self._own].astype(float)
        kept = [not columns.is_category(column) for column in own.T]
        return rows[:, kept] / own[:, kept].std(0)

    def _clusters(self, rows: Rows, reason: str) -> Iterator[Relation]:
        if rows.shape[1]:
            owners = self._relations.owners
            labels = clusters(rows, self._relations.sets, owners)
            # Rows that are equal but for their categories, or say too little, are no cluster.
            plain = sizes(labels) == sizes(joined(labels, mark(rows)))
            labels = self._without_modes(isolated(labels, plain))
            if self._grouped:  # within a file, the card has said which samples are separate draws
                labels = isolated(labels, sizes(joined(labels, owners)) == sizes(labels))
            if (np.bincount(owners, sizes(labels) > 1) >= 0.05 * np.bincount(owners)).any():
                yield Relation(labels, reason)

    def _near(self) -> Iterator[Relation]:
        sets, u = self._relations.sets, self._comparable("u")
        if _nearly_the_same_few(u[: self._own], sets[: self._own]):
            self._refuse_few("have nearly the same few inputs")
        yield from self._clusters(u, "are near copies in u")
        yield from self._clusters(self._comparable("alpha"), "are near copies in alpha")
        if self._grouped or self._vector("u"):
            return
        spectra = self._signatures.spectra.astype(float)
        yield from self._clusters(spectra, "are shifted copies")
        norms = np.linalg.norm(spectra, axis=1, keepdims=True)
        for scaled in self._clusters(spectra / np.where(norms > 0, norms, 1), "are scaled copies"):
            # A few shapes with random amplitudes are one distribution, and a design is not.
            if columns.is_design(scaled.labels[: self._own]):
                yield scaled
        # A sweep is one long path. That is judged on `path` alone, since test files may cut it up.
        sets = self._relations.sets
        own = paths(u[: self._own], sets[: self._own])
        if own is not None and sizes(own).max() * MODES <= len(own):
            along = paths(u, sets) if len(u) > len(own) else own
            along = np.r_[own, -1 - np.arange(len(own), len(u))] if along is None else along
            yield Relation(along, "lie on one path, as the snapshots of a trajectory do")

    def _in_time(self) -> None:
        """Looks for series in the files' order, and in that of any times that are not read."""
        relations = self._relations
        if relations.series:
            return
        clocks = [values for _, values in columns.unread(relations.pools, columns.is_clock)]
        by_clock = (columns.levels(times[: self._own]).argsort(kind="stable") for times in clocks)
        for order in (np.arange(self._own), *by_clock):
            firsts = order[first_of_each(relations.sets[order])]
            if (found := self.stretches(firsts)) is None:
                continue
            if sizes(found).max() > len(found) / 2:
                relations.series = Series(order, np.zeros((2, 0), np.int64))
            else:
                labels = -1 - np.arange(len(relations.sets))
                labels[firsts] = found
                relations.join(Relation(labels, "follow from one another, as in a time series"))
            return

    def stretches(self, samples: Indices) -> Indices | None:
        """If some samples are time series in their order, the number of each one's series."""
        views = ((self._comparable(n)[samples], self._vector(n)) for n in ("u", "alpha"))
        found = (series.stretches(rows, own_columns=short) for rows, short in views)
        return next((each for each in found if each is not None), None)


def _nearly_the_same_few(u: Rows, sets: Indices) -> bool:
    """Whether all sets have two to four inputs, each far nearer to one of the next set's than to
    the others of its own."""
    rows = by_label(sets)[:256]
    if not (1 < rows.shape[1] < MODES <= len(rows) and u.shape[1]):
        return False
    own, others = u[rows[:-1]].astype(float), u[rows[1:]]
    across = np.linalg.norm(own[:, :, None] - others[:, None], axis=3).min(2)
    return bool(np.median(across) < 0.02 * np.median(np.linalg.norm(np.diff(own, axis=1), axis=2)))

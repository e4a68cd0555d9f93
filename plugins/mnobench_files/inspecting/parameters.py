"""Finds what differs between the runs of a study, and keeps results and bookkeeping out of it."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mnobench import InputError
from mnobench_files.gathering.categories import is_category
from mnobench_files.gathering.matching import Matcher, is_label_column
from mnobench_files.gathering.names import labels, name_keys, varying
from mnobench_files.gathering.runs import Run, is_time_word
from mnobench_files.inspecting.folders import Kind, template
from mnobench_files.inspecting.suggestion import Settings, Suggestion
from mnobench_files.inspecting.words import is_bookkeeping, is_status, may_be_computed
from mnobench_files.readers.containers import Container
from mnobench_files.readers.errors import listed, printable

_COMPARED = 32  # runs, to see which of the numbers in their results differ
Columns = Mapping[str, np.ndarray]


def parameters(kinds: Sequence[Kind], runs: Sequence[Run], targets: list[str]) -> Suggestion:
    """From a table, a small file for each run, the runs' names, or numbers in their results."""
    main, *others = kinds
    if not runs[1:]:
        return Suggestion({})
    if beside := _in_files(others, runs, targets):
        return beside
    if named := _in_names(main, runs):
        return _as_alpha(named) | Suggestion({}, _about_words(runs))
    files = [main.open(run.paths[0]) for run in runs[:_COMPARED]]
    own = {
        key: values
        for key, values in _scalars(files).items()
        if "time" not in key.lower() and not is_time_word(key.rpartition("/")[2])
    }
    keys, found = chosen(own, targets, main.paths[0].name)
    return _as_alpha([{"key": key} for key in keys]) | found


def chosen(columns: Columns, targets: list[str], source: str) -> tuple[list[str], Suggestion]:
    """The columns that are inputs, and what to say or ask about the others that vary.

    A result among the inputs would give a model the answer, so a doubtful column is a question.
    """
    varied = [key for key, values in columns.items() if len(np.unique(values)) > 1]
    varied = [key for key in varied if not is_label_column(key)]
    spare = [key for key in varied if is_bookkeeping(key) or not _is_usable(columns[key])]
    doubtful = [k for k in varied if k not in spare and may_be_computed(k, targets)]
    keys = [key for key in varied if key not in (*spare, *doubtful)]
    remarks = [f"alpha must hold only inputs. Remove any result of {source} from it."] * bool(keys)
    remarks += [f"Left out of alpha: {listed(spare, 12)}."] * bool(spare)
    question = None
    if doubtful:
        question = (
            f"{listed(doubtful, 12)} of {printable(source)} may be computed by the solver, and "
            "alpha leaves that out. Is any of it an input, to be added there?"
        )
    if states := [key for key in varied if is_status(key)]:
        values = listed([str(value) for value in np.unique(columns[states[0]])], 8)
        question = (
            f"The samples with results differ in {printable(states[0])}: {values}. Which have "
            "failed, and must be taken out of the data?"
        )
    return keys, Suggestion({}, question, remarks=tuple(remarks))


def _as_alpha(fields: list[Settings]) -> Suggestion:
    return Suggestion({"alpha": fields} if fields else {})


def _in_files(kinds: Sequence[Kind], runs: Sequence[Run], targets: list[str]) -> Suggestion | None:
    """A second table that fits the runs may hold their results, so the names must tell."""
    fitting: list[tuple[Kind, Suggestion]] = []
    for kind in sorted(kinds, key=lambda kind: (kind.role != "alpha", kind.role == "y")):
        if not (kind.is_mesh or kind.role in ("log", "points")):
            with suppress(InputError):
                found = (_beside if kind.paths[1:] else _in_table)(kind, runs, targets)
                fitting += [(kind, found)] * bool(found.settings or found.question)
    if not fitting:
        return None
    (first, found), *rest = fitting
    rivals = [k for k, _ in rest if k.role != "y" and (k.role == "alpha" or first.role != "alpha")]
    if first.role == "y":
        question = f"Which columns of {printable(first.pattern.name)} are inputs, to stay in alpha?"
        return Suggestion({}, question) | found
    names = listed([kind.pattern.name for kind in (first, *rivals)], 8)
    question = f"Of {names}, which has the inputs of the runs, for alpha?"
    return Suggestion({}, question) | found if rivals else found


def _in_table(kind: Kind, runs: Sequence[Run], targets: list[str]) -> Suggestion:
    table = kind.open()
    arrays = {
        key: array
        for key, array in table.arrays.items()
        if array.shape and not array.fault
        if not (kind.is_table and (key in ("data", "points") or array.channels))
    }
    counts = {array.shape[0] for array in arrays.values()}
    if len(counts) != 1 or not len(runs) <= (count := counts.pop()) <= 2 * len(runs) + 1:
        return Suggestion({})
    rows = list(range(count))
    with suppress(InputError):  # the reading says why they do not match
        rows = Matcher(table, count, runs, ()).rows(None)[0]
    whole = {key: table.values(key) for key in arrays}
    columns = {key: values[rows] for key, values in whole.items()}
    # A column that is empty just where a run has left no result is a result too.
    empty = [key for key in columns if _has_gaps(whole[key]) and not _has_gaps(columns[key])]
    keys, found = chosen(columns, [*targets, *empty], kind.pattern.name)
    axes = {key: " ".join(["sample", "channel"][: whole[key].ndim]) for key in keys}
    return _as_alpha([{"key": key, "axes": axes[key]} | kind.place for key in keys]) | found


def _beside(kind: Kind, runs: Sequence[Run], targets: list[str]) -> Suggestion:
    """A failed run may have left its parameters and no result."""
    homes = {home for run in runs for home in run.paths[0].parents}
    kind = replace(kind, paths=[p for p in kind.paths if p.parent in homes] or kind.paths)
    if len(kind.paths) != len(runs) or kind.role == "y":
        return Suggestion({})
    own = _scalars([*map(kind.open, kind.paths)])
    columns = {k: own[k] for k in own if not (kind.is_table and k in ("data", "points"))}
    keys, found = chosen(columns, targets, kind.pattern.name)
    return _as_alpha([{"key": key} | kind.place for key in keys]) | found


def _scalars(files: Sequence[Container]) -> Columns:
    return {
        key: np.concatenate([file.values(key).ravel() for file in files])
        for key in files[0].arrays
        if all(
            key in file and math.prod(file.arrays[key].shape) == 1 and not file.arrays[key].fault
            for file in files
        )
        if files[0][key].dtype.kind != "O"
    }


def _in_names(main: Kind, runs: Sequence[Run]) -> list[Settings]:
    ends = labels([main.pattern], ())
    named = [name_keys(ends[run.paths[0]]) for run in runs]
    words = {number.word for numbers in varying([run.name for run in runs]) for number in numbers}
    return [
        {"key": key}
        for key in named[0]
        if (word := key.removeprefix("name/")) in words and all(key in own for own in named)
        if not (is_label_column(word) or is_bookkeeping(word))
        if not _counts(np.array([own[key].values() for own in named]))
    ]


def _about_words(runs: Sequence[Run]) -> str | None:
    """A question if the names differ in more than numbers, as steel/load_2 and alu/load_2 do."""
    forms = {template(run.name): run.paths[0] for run in runs}
    if len(forms) == 1:
        return None
    return (
        f"The names also differ in words: {listed([*map(str, forms.values())], 2)}. If the numbers "
        'count time steps, start the `axes` of y with "t", and replace `alpha` by `rollout: {}` '
        "on the card. Otherwise, what do the words stand for, to put in `alpha_by_file`?"
    )


def _counts(values: np.ndarray) -> bool:
    """Whether they only number the runs, of which some may be missing."""
    if values.dtype.kind not in "iuf" or values.ndim > 1 or (values % 1).any():
        return False
    distinct = len(np.unique(values)) == len(values)
    return bool(distinct and 0 <= values.min() <= 1 and values.max() <= 1.25 * len(values))


def _has_gaps(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and bool(np.isnan(values).any())


def _is_usable(values: np.ndarray) -> bool:
    if values.dtype.kind in "SU":
        return is_category(values.astype(str).ravel().tolist())
    return values.dtype.kind in "biuf" and values.ndim <= 2 and not _counts(values)

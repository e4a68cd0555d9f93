"""The table of `docs/tasks.md` says which tasks one data set can combine."""

import re
from itertools import combinations
from pathlib import Path

import pytest

from mnobench import InputError
from mnobench.registry import Registry
from mnobench.suite.plan import make_plan

PAGE = (Path(__file__).parents[2] / "docs/tasks.md").read_text(encoding="utf-8")
HEADER, _, *ROWS = (
    [cell.strip() for cell in line.strip("|").split("|")]
    for line in re.findall(r"^\|.*", PAGE.split("## Combining tasks")[1].split("\n## ")[0], re.M)
)
TABLE = {
    frozenset((row[0], column)): cell
    for row in ROWS
    for column, cell in zip(HEADER[1:], row[1:], strict=True)
    if cell
}
GRID = {"family": "conservation", "n_alpha": 4}
TASKS = {
    "`rollout`": {"rollout": {"horizon": 2}},
    "Meshes": {"family": "shape-poisson", "settings": {"nodes": 13}},
    "`test_grids`": {"test_grids": [32]},
    "`context: 1` or more": {"context": 1},
    "`context: 0`": {"context": 0},
    "`choose: spread`": {"choose": "spread"},
    "`choose: disagreement`": {"choose": "disagreement"},
}
PAIRS = [(a, b) for a, b in combinations(TASKS, 2) if TASKS[a].keys().isdisjoint(TASKS[b])]


@pytest.fixture(scope="module")
def registry():
    return Registry.installed()


def test_the_table_has_every_pair():
    assert set(TABLE) == set(map(frozenset, PAIRS))


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_a_pair_is_planned_or_refused_as_the_table_says(registry, first, second):
    suite = {"datasets": [GRID | TASKS[first] | TASKS[second]], "models": ["mean"], "bounds": []}
    if (first, second) == ("`rollout`", "Meshes"):  # no generated family has both
        runs = Path(__file__).parents[1] / "promises/format-2/runs.yaml"
        suite["datasets"] = [runs]
    if TABLE[frozenset((first, second))] == "yes":
        assert len(make_plan(suite, registry).cells) == 1
    else:
        with pytest.raises(InputError, match=r"same nodes|own grid"):
            make_plan(suite, registry)

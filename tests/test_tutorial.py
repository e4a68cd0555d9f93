"""The tutorial's own code blocks lead to the table that it describes."""

import re
from pathlib import Path

import mnobench
from testing.conftest import install  # noqa: F401
from testing.test_walkthroughs import blocks, follow  # noqa: F401


def test_the_tutorial_leads_from_a_file_to_a_table(follow):  # noqa: F811
    printed = follow("tutorial.md")["mnobench run study.yaml"].splitlines()

    (shown,) = (text.splitlines() for kind, _, text in blocks("tutorial.md") if kind == "text")
    assert [line.split() for line in printed[:2]] == [line.split() for line in shown[:2]]
    assert [line.split()[1] for line in printed[3:6]] == [line.split()[1] for line in shown[3:6]]

    cells, steps = mnobench.load("results/study"), mnobench.load("results/steps").set_index("model")
    errors = cells.groupby("model").rel_l2.mean()
    assert errors["mno"] < errors["linear"] < errors["mean"] / 2 > errors["my-net"]
    assert cells.certified.notna().all() and not cells.warnings.sum()
    assert steps.rollout["my-net"] < steps.rollout["persistence"] / 2

    table = Path("table.tex").read_text()
    rows = {name.removesuffix("{*}"): rest for name, rest in re.findall(r"\n(\S+) & (.*)", table)}
    assert all(f"{error:#.3g}" in rows[model] for model, error in errors.items())
    assert r"\bfseries" in rows["mno"] and r"\textgreater" in rows["mean"]
    assert f"{steps.rollout['my-net']:#.3g}" in rows["my-net"]
    assert "We ran 5 models on 2 data sets" in Path("methods.tex").read_text()

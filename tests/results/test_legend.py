"""A leaderboard has no empty column, and its legend explains what it shows and nothing else."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from made_up import bound, cell
from mnobench.results.report import Format, render

PLAIN = {"bounds": [], "ood_metrics": {}, "stderr": {}, "fit_cpu_seconds": None}


def shown(*records):
    table, _, legend = render(records, Format.table).partition("\n\n")
    return " ".join(table.split()), legend


@given(st.sets(st.sampled_from(["+/-", "ood", "CPU s", "certified (capped)", "(adapted)"])))
def test_a_column_and_its_explanation_appear_only_with_a_value(wanted):
    fields = PLAIN | {
        "stderr": {"rel_l2": 0.01} if "+/-" in wanted else {},
        "ood_metrics": {"rel_l2": 0.5} if "ood" in wanted else {},
        "fit_cpu_seconds": 2.0 if "CPU s" in wanted else None,
        "bounds": [bound(measured=0.1)] * ("certified (capped)" in wanted)
        + [bound("covering", source="[WS]", loss="clipped_mse")] * ("(adapted)" in wanted),
    }
    table, legend = shown(cell("filled", 0.1, **fields), cell("bare", 0.2, **PLAIN))
    for name in ("+/-", "ood", "CPU s", "certified (capped)", "(adapted)"):
        assert (name in table) == (f"{name}:" in legend) == (name in wanted), name
    assert "vacuous" not in legend and "seed" not in legend


@pytest.mark.parametrize("fields", [{}, {"source": "[WS]", "loss": "clipped_mse"}])
def test_a_vacuous_bound_is_shown_and_explained(fields):
    table, legend = shown(cell(bounds=[bound(log10=3, **fields)]))
    assert "vacuous" in table and "A vacuous bound guarantees nothing" in legend


def test_the_spread_is_called_what_it_is():
    one = cell("one", stderr={"rel_l2": 0.01})
    two = [cell("two", 0.1 + seed, seed=seed) for seed in (0, 1)]
    assert "+/-: standard error over the test set." in shown(one)[1]
    assert "+/-: standard deviation over seeds." in shown(*two)[1]
    assert "over seeds; with one seed, standard error" in shown(one, *two)[1]
    assert "the worst seed is shown" in " ".join(shown(*two)[1].split())

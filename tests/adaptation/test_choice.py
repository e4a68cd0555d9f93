"""`choose`: training operators that are picked from a pool."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import mnobench
from mnobench import InputError
from mnobench.api import Axis, GeneratedFamily, Problem, Range, Space
from mnobench.data.choosing import spread_out
from support import SMALL, run

SOLVED = []


@dataclass(frozen=True, kw_only=True)
class Bend(GeneratedFamily):
    """Its gain is 1 up to a = 0.6, and rises steeply from there."""

    def problem(self):
        space = Space.on_grid([Axis()], [4])
        return Problem(alpha=Space.vector(Range(name="a", low=0, high=1)), u=space, v=space)

    def sample_u(self, rng):
        return rng.normal(4, 1)

    def solve(self, alpha, u, x):
        SOLVED.extend(alpha.float().flatten().tolist() * u.shape[1])
        return u * (1 + 2 * (9 * (alpha[:, None] - 0.6).clamp(min=0)).sin())


def chosen(method, count):
    entry = {"family": Bend, "choose": method, "n_alpha": count, "n_u": 8}
    data = mnobench.dataset(entry)
    SOLVED.clear()
    return data.samples("train").inputs.alpha.flatten().sort().values


@pytest.mark.parametrize("method", ["spread", "disagreement"])
def test_only_the_picked_operators_are_solved_and_each_only_once(method):
    alpha = chosen(method, 10)
    assert sorted(SOLVED) == alpha.repeat_interleave(8).tolist() and len(alpha.unique()) == 10


def test_spread_leaves_smaller_gaps_than_chance_and_disagreement_goes_where_the_operator_changes():
    gaps = {
        m: torch.cat([torch.zeros(1), chosen(m, 8), torch.ones(1)]).diff().max()
        for m in ("spread", "random")
    }
    assert gaps["spread"] < 0.18 < gaps["random"]
    assert (chosen("disagreement", 20) > 0.6).sum() > (chosen("spread", 20) > 0.6).sum()


@given(st.integers(0, 2**31), st.integers(1, 30), st.integers(1, 3))
def test_no_operator_is_picked_twice_even_where_many_are_equal(seed, count, dimensions):
    torch.manual_seed(seed)
    rows = spread_out(torch.randint(3, (40, dimensions)).double() - 1, count)
    assert len(set(rows)) == count


def test_the_hold_out_is_that_of_the_random_card_and_bounds_on_the_training_data_decline(tmp_path):
    plain = {"name": "green", **SMALL, "n_alpha": 8}
    picked = plain | {"name": "p", "card": "green", "choose": "spread"}
    for split in ("validation", "holdout", "test"):
        assert torch.equal(*(mnobench.dataset(card).samples(split).y for card in (plain, picked)))
    suite = {"datasets": [plain, picked], "models": ["mno"], "training": {"steps": 5}}
    first, second = run(suite | {"bounds": ["holdout", "covering"]}, tmp_path)
    assert first.dataset_id != second.dataset_id
    assert (first.bounds[1].status, first.costs.choosing) == ("ok", None)
    assert second.certificate and second.costs.choosing > 0
    assert "independent training samples" in second.bounds[1].reason


def test_a_mapped_split_holds_the_operators_that_its_own_card_chose(monkeypatch):
    def alpha(**keys):
        card = {"family": Bend, "n_alpha": 6, "n_u": 2, **keys}
        return mnobench.dataset(card).samples("train").inputs.alpha.flatten().tolist()

    choices = [{}, {"choose": "spread"}, {"choose": "spread", "n_pool": 20}]
    in_memory = [alpha(**keys) for keys in choices]
    monkeypatch.setattr("mnobench.data.mapping.HELD_BYTES", 0)
    assert [alpha(**keys) for keys in choices] == in_memory


def test_a_file_is_its_own_pool(tmp_path):
    rng = np.random.default_rng(0)
    alpha, u = rng.random((100, 1)), rng.normal(size=(100, 2, 4))
    np.savez(tmp_path / "d.npz", alpha=alpha, u=u, y=u * alpha[:, None], x=np.arange(4.0)[:, None])
    entry = {"family": "file", "settings": {"path": tmp_path / "d.npz"}}
    pool = mnobench.dataset(entry).samples("train")
    train = mnobench.dataset(entry | {"choose": "spread", "n_alpha": 3}).samples("train")
    assert torch.isin(train.ids, pool.ids).all()
    assert train.inputs.alpha.flatten().sort().values.tolist() == pytest.approx(
        [0.1, 0.5, 0.9], abs=0.15
    )
    with pytest.raises(InputError, match="leaves no choice"):
        mnobench.dataset(entry | {"choose": "spread"})


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"name": "ape-burgers", "choose": "spread"}, "an alpha that varies"),
        ({"name": "green", "n_pool": 500}, "n_pool: needs `choose"),
        ({"name": "green", "choose": "best"}, "spread"),
    ],
)
def test_a_choice_that_cannot_be_made_is_refused(entry, message):
    with pytest.raises(InputError, match=message):
        mnobench.dataset(entry)

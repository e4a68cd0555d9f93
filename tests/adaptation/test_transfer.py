"""`start_from`, and the family `mixture`."""

import pytest
import torch

import mnobench
from mnobench import InputError
from mnobench.api import Draw
from support import SMALL, run

MNO = {"architecture": "mno", "settings": {"width": 16}}
OLD = {"name": "old", "card": "heat-burgers", **SMALL, "n_alpha": 64, "seed": 1}
NEW = {"name": "new", "card": "heat-burgers", **SMALL, "n_alpha": 4, "settings": {"time": 0.3}}
CHILD = {"name": "child", "architecture": "mno", "datasets": ["new"], "start_from": "old/parent"}


def suite(steps=150, **child):
    models = [
        {"name": "parent", **MNO, "datasets": ["old"], "training": {"steps": steps, "lr": 1e-2}},
        CHILD | child,
        {"name": "scratch", **MNO, "datasets": ["new"]},
    ]
    return {
        "datasets": [OLD, NEW],
        "models": models,
        "training": {"steps": 20, "lr": 3e-3},
        "bounds": ["holdout", "covering"],
    }


def test_a_child_starts_from_its_parents_weights_scales_and_settings(tmp_path):
    parent, child, scratch = run(suite(), tmp_path)
    assert child.metrics["rel_l2"] < scratch.metrics["rel_l2"] / 2
    assert (child.parameters, child.steps) == (parent.parameters, 20)
    assert (child.parent.name, child.parent.steps, child.parent.functions) == (
        "old/parent",
        150,
        256,
    )
    assert child.parent.fit_seconds == parent.fit_seconds
    old, new = (
        mnobench.load_model(r.model_path).model.features.state_dict() for r in (parent, child)
    )
    torch.testing.assert_close(old, new, atol=0, rtol=0)
    assert "old/parent was made and chosen without" in child.certificate.assumptions[-1]
    assert "starts from old/parent" in child.bounds[1].reason and not child.warnings

    from_file = suite(start_from=parent.model_path)
    assert run(from_file, tmp_path / "file")[1].metrics == child.metrics


def test_the_parent_is_in_the_cache_key_and_is_fitted_for_a_shard_without_it(tmp_path):
    (alone,) = run(suite(5), tmp_path / "shard", shard="2/3", workers=1)
    first, other = (run(suite(steps), tmp_path / str(steps))[1] for steps in (5, 6))
    assert (alone.model, alone.metrics, alone.fit_seconds) == (
        "child",
        first.metrics,
        first.fit_seconds,
    )
    assert other.metrics != first.metrics and other.model_id != first.model_id


def test_cards_with_one_seed_are_pointed_out(tmp_path):
    keys = suite(3)
    keys["datasets"][0] = OLD | {"seed": 0}
    assert "same random numbers" in run(keys, tmp_path)[1].warnings[0]


@pytest.mark.parametrize(
    ("child", "card", "message"),
    [
        (
            {},
            {"settings": {"sensors": 32}},
            "its u is 1 channel on 64 nodes .* is 1 channel on 32 nodes",
        ),
        ({"architecture": "deeponet"}, {}, 'the parent is a "mno", but this model is a "deeponet"'),
        ({"start_from": "new/child"}, {}, "start from each other"),
        ({"start_from": "old/nobody"}, {}, "Expected a saved model, or DATASET/MODEL"),
        ({"start_from": __file__}, {}, "not a whole model file"),
        ({"start_from": 3}, {}, "expected a file or DATASET/MODEL"),
        ({"start_from": "old/parnet"}, {}, 'Did you mean "old/parent"'),
        ({"settings": {"width": 8}}, {}, r"do not fit this model: .*\[32, 16\].*\[16, 8\]"),
        ({"sweep": {"depth": [5, 3]}}, {}, r"child\[depth=3\] .* old/parent do not fit"),
        ({}, {"context": 2}, "its alpha is a vector of 2 channels"),
    ],
)
def test_a_parent_that_does_not_fit_is_refused(tmp_path, cache_folder, child, card, message):
    keys = suite(2, **child)
    keys["datasets"] = [OLD, NEW | card]
    with pytest.raises(InputError, match=message):
        run(keys, tmp_path)
    assert not (cache_folder / "fits").exists()


@pytest.mark.parametrize("parent", [{"parameters": 3000}, {"search": {"width": [16, 8]}}])
def test_a_child_cannot_fix_a_size_that_its_parent_has_yet_to_choose(tmp_path, parent):
    keys = suite(2, settings={"width": 16}) | {"trials": 2}
    keys["models"][0] |= parent
    with pytest.raises(InputError, match="Leave out the settings that change its size"):
        run(keys, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_model_of_fewer_nodes_goes_on_from_its_file_on_its_own_card(tmp_path):
    keys = {"datasets": [NEW | {"n_x": 20}], "training": {"steps": 20}, "bounds": []}
    (parent,) = run(keys | {"models": ["mlp"]}, tmp_path)
    models = [{"name": "mlp", "start_from": parent.model_path, "training": {"lr": 1e-9}}]
    (child,) = run(keys | {"models": models}, tmp_path / "child")
    assert child.metrics == pytest.approx(parent.metrics, rel=1e-4)


def test_a_closed_form_method_cannot_start_from_another(tmp_path):
    models = [
        {"name": "parent", "architecture": "mean", "datasets": ["old"]},
        CHILD | {"architecture": "mean"},
    ]
    child = run({"datasets": [OLD, NEW], "models": models, "bounds": []}, tmp_path)[1]
    assert child.status == "skipped" and "trained by steps" in child.reason


def linear(name, **settings):
    return {"name": name, "family": "dynamics", "settings": {"nodes": 16, "frames": 2, **settings}}


CARDS = [
    linear("decay", growth=[-1, -0.5]),
    linear("rise", growth=[0.5, 1]),
    linear("drift", advection=[0.1, 0.2]),
]


def mixture(**settings):
    return {"family": "mixture", "settings": {"cards": CARDS, **settings}, **SMALL}


def test_each_operator_of_a_mixture_is_that_of_its_card_on_a_stream_of_its_own():
    data = mnobench.dataset(mixture(unseen="drift") | {"n_alpha": 200, "n_u": 1})
    assert data.problem.alpha.names == ["is decay", "is rise", "is drift", "growth", "advection"]
    train, ood = data.samples("train"), data.samples("ood")
    decay, rise, drift, growth, _ = train.inputs.alpha[:, 0].T
    assert 70 < decay.sum() < 130 and (decay + rise == 1).all() and not drift.any()
    assert torch.equal(growth > 0, rise == 1) and (ood.inputs.alpha[:, 0, 2] == 1).all()
    torch.testing.assert_close(train.y[:, :, :16], train.inputs.u * growth.exp().view(-1, 1, 1, 1))
    assert len(train.inputs.u.unique(dim=0)) == len(train.ids.unique()) == 200
    part = data.spec.family.component.draw(Draw(start=77, n_alpha=5))
    torch.testing.assert_close(part.y, train.y[77:82])
    assert set(data.problem.groups) == {"decay", "rise"}


def test_a_model_of_a_mixture_goes_on_with_the_card_that_was_held_out(tmp_path):
    datasets = [mixture(unseen="drift") | {"name": "old"}, mixture(only="drift") | {"name": "new"}]
    keys = suite(3) | {"datasets": [card | {"rollout": {}} for card in datasets]}
    parent, child, _ = run(keys, tmp_path)
    assert parent.ood_metrics and child.certificate and not child.warnings


def test_a_mixture_changes_its_id_with_its_cards_and_refuses_other_grids():
    other = [CARDS[0], linear("rise", growth=[0.5, 0.9])]
    assert (
        mnobench.dataset(mixture(cards=CARDS[:2])).id != mnobench.dataset(mixture(cards=other)).id
    )
    for settings, message in (
        ({"cards": ["green", "heat-burgers"]}, 'expected one grid, but "heat-burgers" has'),
        ({"cards": ["green", "gren"]}, "gren"),
        ({"unseen": "drif"}, 'no card is named "drif"'),
        ({"only": "rise", "unseen": "rise"}, "no card to train on"),
    ):
        with pytest.raises(InputError, match=message):
            mnobench.dataset(mixture(**settings))

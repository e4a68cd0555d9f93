"""What a model has seen, and the samples that it is scored on."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

import mnobench
from known import PAIRS, WINDOWS, flat, functions, hard, trajectories, unlabelled
from mnobench import InputError
from mnobench.api import Family, Inputs, Problem, Samples, Space
from mnobench.api.marks import mark
from mnobench.storage.seen import Seen, new_rows
from support import SMALL, run

MLP = {"architecture": "mlp", "settings": {"width": 4}, "training": {"steps": 2}}


def card(path, name="d", **settings):
    return {
        "name": name,
        "family": "file",
        "settings": {"path": path, "independent": True} | settings,
    }


def saved_on(entry, folder):
    suite = {"datasets": [entry], "models": [MLP | {"name": "m"}], "bounds": []}
    return run(suite, folder)[0].model_path


def asked_for(saved, entry, folder, **keys):
    """The first value of each input that `evaluate` gives a saved model, and its row."""
    asked = []
    saved.model.register_forward_hook(lambda _, given, __: asked.append(given[0].u[:, :, 0, 0]))
    row = mnobench.evaluate(saved, entry, name="m", out=folder, **keys).iloc[0]
    # The check of batches asks for up to four test samples, and scores none.
    return {value for u in asked if len(u) > 4 for value in u.flatten().tolist()}, row


def firsts(entry, *splits):
    data = mnobench.dataset(entry)
    return {v for s in splits for v in data.split(s).read().inputs.u[:, :, 0, 0].flatten().tolist()}


@pytest.fixture
def pairs(save, rng):
    return card(save("f.npz", unlabelled(flat(*functions(rng, 200)))), **PAIRS)


@given(st.integers(0, 2**32), st.integers(1, 70))
def test_a_mark_tells_rows_apart_and_ignores_places_and_signs_on_request(seed, size):
    rng = np.random.default_rng(seed)
    rows = rng.integers(-2, 3, (20, size)).astype(float)
    for keys, ordered in ((rows, True), (np.sort(abs(rows)), False)):
        marks = mark(rows, ordered=ordered)
        assert np.array_equal(marks[:, None] == marks, (keys[:, None] == keys).all(2))


def test_marks_never_change():
    assert mark([[1.0, -2.5]]).tolist() == [1334352078368977126]


@given(*[st.lists(st.tuples(st.integers(0, 5), st.integers(0, 9)), min_size=1)] * 3)
def test_a_row_is_new_unless_it_has_a_seen_mark_that_does_not_recur(own, seen, recurring):
    accounts = [Seen.of([{"inputs": np.array(pairs).T}]) for pairs in (seen, recurring)]
    old = {digest for _, digest in seen} - {digest for _, digest in recurring}
    expected = [not any(r == row and d in old for r, d in own) for row in range(6)]
    assert new_rows(6, [{"inputs": np.array(own).T}], *accounts).tolist() == expected


def test_a_function_on_a_file_must_say_what_it_was_trained_on(pairs, tmp_path):
    def evaluate(entry, **keys):
        return mnobench.evaluate(lambda i: 0.5 * i.u, entry, name="f", out=tmp_path / "out", **keys)

    data = mnobench.dataset(pairs)
    for entry in (pairs, data):
        with pytest.raises(InputError, match='Say trained_on="train" if'):
            evaluate(entry)
    with pytest.raises(InputError, match="trained_on"):
        evaluate(pairs, trained_on="all")
    assert not (tmp_path / "out").exists()
    data.loader("train")
    rows = [evaluate(data), *(evaluate(pairs, trained_on=word) for word in ("train", "nothing"))]
    assert len({row.certified.item() for row in rows}) == 1 and rows[0].certified.item() <= 1
    data.samples("holdout")
    assert "has read them" in evaluate(data).bounds.item()[0]["reason"]


def test_predictions_for_a_file_need_the_header_or_the_users_word(pairs, cli, tmp_path):
    (tmp_path / "c.yaml").write_text(json.dumps(pairs, default=str))
    cli("data", "export", "c.yaml", "e.npz", "--inputs-only")
    with np.load("e.npz") as export:
        np.savez("bare.npz", test_y=export["test/u"])
        np.savez("headed.npz", test_y=export["test/u"], mnobench=export["mnobench"])
    status, _, errors = cli("score", "c.yaml", "bare.npz")
    assert status == 2 and "--trained-on train" in errors
    assert cli("score", "c.yaml", "bare.npz", "--trained-on", "nothing")[0] == 0
    assert cli("score", "c.yaml", "headed.npz")[0] == 0


@pytest.mark.parametrize("change", [{"holdout": 0.2}, {"slice": {"sample": [37, None]}}])
def test_a_saved_model_is_scored_on_exactly_the_samples_that_it_has_not_seen(
    pairs, tmp_path, change
):
    saved = mnobench.load_model(saved_on(pairs, tmp_path / "a"))
    other = pairs | {"settings": pairs["settings"] | change}
    asked, row = asked_for(saved, other, tmp_path / "b")
    seen = firsts(pairs, "train", "validation")
    assert row.n_test == len(firsts(other, "test") - seen) < len(firsts(other, "test"))
    assert firsts(other, "test") - seen <= asked <= firsts(other, "test", "holdout") - seen
    assert "are used, since the model has seen the others" in " ".join(row.warnings)


def test_one_seen_window_makes_its_whole_trajectory_seen(save, rng, tmp_path):
    frames = trajectories(rng, 60, count=4) + 100 * np.arange(60)[:, None, None, None]
    old = card(save("old.npz", frames=frames[:30, 0]), test=0.1, holdout=0, **WINDOWS)
    new = card(save("new.npz", frames=frames[:, 1:].reshape(180, 6, -1)), **WINDOWS)
    asked, _ = asked_for(mnobench.load_model(saved_on(old, tmp_path / "a")), new, tmp_path / "b")
    runs = [{round(v / 100) for v in some} for some in (asked, firsts(old, "train", "validation"))]
    assert runs[0] and not runs[0] & runs[1]
    assert {round(v / 100) for v in firsts(new, "test")} & runs[1]


def test_generated_samples_are_recognised_in_a_file(save, tmp_path):
    green = {"name": "green", **SMALL, "n_alpha": 40}
    data = mnobench.dataset(green)
    both = Samples.join([data.samples("train"), data.samples("validation")])
    arrays = {
        "alpha": both.inputs.alpha[:, 0],
        "u": both.inputs.u,
        "y": both.y,
        "x": both.inputs.x[0, 0],
    }
    saved = mnobench.load_model(saved_on(green, tmp_path / "a"))
    with pytest.raises(InputError, match="has seen all 11 test operators"):
        mnobench.evaluate(saved, card(save("f.npz", arrays)), name="m", out=tmp_path / "b")


def test_what_any_ancestor_has_seen_leaves_the_test(save, rng, tmp_path):
    arrays = unlabelled(flat(*functions(rng, 300)))
    parts = {"a": slice(150), "b": slice(150, None), "c": slice(None)}
    cards = [
        card(save(f"{n}.npz", {k: v[rows] for k, v in arrays.items()}), n, **PAIRS)
        for n, rows in parts.items()
    ]
    models = [
        MLP | {"name": "first", "datasets": ["a"]},
        MLP | {"name": "second", "datasets": ["b"], "start_from": "a/first"},
        MLP | {"name": "third", "datasets": ["c"], "start_from": "b/second"},
        {"name": "mean", "datasets": ["c"]},
    ]
    suite = {"datasets": cards, "models": models, "bounds": ["holdout"]}
    _, second, third, mean = run(suite, tmp_path)
    seen = set.union(*(firsts(entry, "train", "validation") for entry in cards[:2]))
    assert (second.n_test, mean.n_test) == (30, 60)
    assert third.n_test == len(firsts(cards[2], "test") - seen) < 60
    assert third.certificate.holdout_operators == len(firsts(cards[2], "holdout") - seen)
    assert third.parent.steps == 4 and third.test_fingerprint == mean.test_fingerprint


def test_a_parent_that_has_seen_the_whole_test_gives_no_score(pairs, tmp_path):
    tested = pairs | {"name": "e", "settings": pairs["settings"] | {"holdout": 0.5}}
    models = [
        MLP | {"name": "p", "datasets": ["d"]},
        MLP | {"name": "c", "datasets": ["e"], "start_from": "d/p"},
    ]
    child = run({"datasets": [pairs, tested], "models": models, "bounds": []}, tmp_path)[1]
    assert child.status == "skipped" and "has seen all 40 test functions" in child.reason


def test_a_parent_on_one_trajectory_has_seen_its_frames(save, rng, tmp_path):
    y = {"key": "w", "axes": "t x"}
    settings = {"path": save("f.npz", w=rng.normal(size=(300, 8)).cumsum(0)), "y": y}
    old = {"name": "old", "family": "file", "settings": settings, "rollout": {"horizon": 4}}
    new = old | {
        "name": "new",
        "settings": settings | {"slice": {"t": [0, 200]}, "stride": {"t": 2}},
    }
    models = [
        MLP | {"name": "p", "datasets": ["old"]},
        MLP | {"name": "c", "datasets": ["new"], "start_from": "old/p"},
    ]
    child = run({"datasets": [old, new], "models": models, "bounds": []}, tmp_path)[1]
    assert child.status == "skipped" and "has seen all" in child.reason


def test_a_model_of_format_1_is_trusted_only_where_its_ids_are_found(pairs, save, rng, tmp_path):
    path = saved_on(pairs, tmp_path / "a")
    with safetensors.safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["mnobench"]) | {"format_version": 1}
    del header["partly_seen"]
    tensors = safetensors.torch.load_file(path)
    tensors = {k: t for k, t in tensors.items() if "seen." not in k} | {
        "seen": tensors["seen.samples"]
    }
    safetensors.torch.save_file(
        tensors, old := tmp_path / "old.safetensors", {"mnobench": json.dumps(header)}
    )
    resplit = pairs | {"settings": pairs["settings"] | {"holdout": 0.2}}
    asked, _ = asked_for(mnobench.load_model(old), resplit, tmp_path / "b")
    assert asked == firsts(resplit, "test", "holdout") - firsts(pairs, "train", "validation")
    other = card(save("g.npz", unlabelled(flat(*functions(rng, 50)))), **PAIRS)
    with pytest.raises(InputError, match="trained_on"):
        mnobench.evaluate(mnobench.load_model(old), other, name="m", out=tmp_path / "c")
    child = MLP | {"name": "child", "start_from": old}
    with pytest.raises(InputError, match="`trained_on: nothing`"):
        run({"datasets": [other], "models": [child]}, tmp_path / "d")
    suite = {
        "datasets": [other],
        "models": [child | {"trained_on": "nothing"}],
        "bounds": ["holdout"],
    }
    assert run(suite, tmp_path / "d")[0].certificate


@dataclass(frozen=True, kw_only=True)
class Overlapping(Family):
    """Its test repeats the last ten training samples, whose targets alone are 1."""

    def problem(self):
        return Problem(alpha=Space(channels=0), u=Space(), v=Space(), unit="function")

    def size(self, split):
        return 0 if split == "ood" else 30

    def draw(self, request):
        first = {"train": 0, "test": 20, "validation": 100, "holdout": 200}[request.split]
        ids = first + request.start + torch.arange(request.n_alpha)[:, None]
        u = ids[..., None, None].float()
        inputs = Inputs(alpha=torch.zeros(len(u), 1, 0), u=u, x=torch.zeros(1, 1, 1, 0))
        return Samples(inputs=inputs, y=1.0 + (u >= 30), ids=ids)


def test_a_plugins_test_loses_the_samples_of_its_training(tmp_path):
    (record,) = run(
        {"datasets": [{"family": Overlapping}], "models": ["mean"], "bounds": []}, tmp_path
    )
    assert (record.n_test, record.metrics["rel_l2"]) == (20, pytest.approx(0.5))


def test_frames_from_the_middle_of_a_seen_trajectory_are_not_new(save, rng, tmp_path):
    w = rng.normal(size=(60, 9, 16))
    old = card(save("old.npz", frames=w), **WINDOWS) | {"rollout": {"horizon": 2}}
    new = card(save("new.npz", frames=w[:, 3:6]), test=0.7, **WINDOWS) | {"rollout": {}}
    _, row = asked_for(mnobench.load_model(saved_on(old, tmp_path / "a")), new, tmp_path / "b")
    runs = [
        {int(np.abs(w[:, frame, 0] - value).argmin()) for value in some}
        for frame, some in ((3, firsts(new, "test")), (0, firsts(old, "train", "validation")))
    ]
    assert row.n_test == len(runs[0] - runs[1]) < len(runs[0])


def test_named_groups_are_recognised_in_a_later_file(save, rng, tmp_path):
    def campaign(name):
        arrays = flat(*functions(rng, 50, width=2))
        return card(
            save(name, arrays, run=np.char.add("S", arrays["draw"].astype(str))),
            group="run",
            **PAIRS,
        )

    saved, later = (
        mnobench.load_model(saved_on(campaign("a.npz"), tmp_path / "a")),
        campaign("b.npz"),
    )
    later["settings"]["test"] = 0.7
    assert asked_for(saved, later, tmp_path / "b")[1].n_test == 10  # of the 15 that it has not seen


def test_near_copies_in_another_slice_of_the_file_are_not_new(save, rng, tmp_path):
    _, u, y = hard(rng, 200)
    arrays = unlabelled(
        flat(None, np.r_[u, u + 1e-3 * rng.normal(size=u.shape)], np.r_[y, 1.01 * y])
    )
    old, new = (
        card(save("f.npz", arrays), slice={"sample": s}, **PAIRS) for s in ([0, 200], [200, 400])
    )
    new["settings"]["test"] = 0.7
    _, row = asked_for(mnobench.load_model(saved_on(old, tmp_path / "a")), new, tmp_path / "b")
    assert row.n_test == 40  # of the 60 that it has not seen, 20 are held out

"""Rollouts where each trajectory has a mesh of its own."""

import h5py
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import mnobench
from files import solver_output as out
from mnobench import InputError
from mnobench.tasks.rollout.framing import Framing

Y = {"key": "*/w", "axes": "sample t point", "points": "*/xy"}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Each state decays at the rate that its steady field gives. Returns the file and its runs."""
    path, rng, runs = tmp_path_factory.mktemp("meshes") / "d.h5", np.random.default_rng(0), []
    with h5py.File(path, "w") as file:
        for number in range(40):
            mesh = out.plate(rng.integers(4, 7), 4, rng.uniform(0.8, 1.2))
            rate = 0.1 + 0.2 * mesh.points[:, 0]
            frames = out.wave(mesh.points, 0, number) * (1 - rate) ** np.arange(5)[:, None]
            arrays = {"w": frames, "xy": mesh.points, "rate": rate, "tri": mesh.cells_dict[5]}
            file.create_group(str(number)).update(arrays, other=mesh.points * 1.01)
            runs.append((np.array(mesh.points[:, :2]), frames, rate))
    return path, runs


def card(path, rollout=None, **more):
    own = {"path": path, "y": Y, "independent": True, **more}
    return {"name": "own", "family": "file", "settings": own, "rollout": rollout or {}}


def run(own, models, folder, **keys):
    suite = {"datasets": [own], "models": models, "bounds": ["holdout"], **keys}
    return mnobench.run(suite, out=folder, workers=0, debug=True).set_index("model")


def in_test(own, runs):
    firsts = mnobench.dataset(own).samples("test").inputs.u[:, 0, 0, 0].tolist()
    return [next(r for r in runs if abs(r[1][0, 0] - first) < 1e-6) for first in firsts]


@given(st.lists(st.integers(1, 6), min_size=1, max_size=4), st.integers(1, 4), st.integers(0, 2))
@settings(max_examples=40, derandomize=True, deadline=None)
def test_joining_frames_lists_the_real_nodes_of_each_in_turn(nodes, steps, spare):
    framing = Framing(max(nodes) + spare, torch.tensor(nodes)[:, None], steps)
    frames = torch.rand(len(nodes), 1, steps, framing.size, 2)
    joined = framing.join(frames)
    for row, count in enumerate(nodes):
        real = frames[row, 0, :, :count]
        assert torch.equal(joined[row, 0, : steps * count], real.flatten(0, 1))
        assert torch.equal(framing.split(joined)[row, 0, :, :count], real)


@pytest.mark.parametrize("history", [1, 2])
def test_persistence_scores_what_numpy_gives(study, history, tmp_path):
    path, runs = study
    own = card(path, {"history": history}, y=Y | {"cells": "*/tri"})
    row = run(own, ["persistence"], tmp_path).loc["persistence"]
    expected = out.persistence([frames for _, frames, _ in in_test(own, runs)], history)
    assert row.rollout == pytest.approx(expected, 1e-5)
    assert row.area_l2 == pytest.approx(row.rel_l2, 0.1) and row.area_l2 != row.rel_l2


@pytest.mark.parametrize(
    ("model", "history", "training"),
    [("transolver", 1, {}), ("transolver", 2, {"unroll": 2}), ("mno", 1, {}), ("kernel", 1, {})],
)
def test_a_model_learns_and_its_file_rolls_out_to_its_score(
    study, model, history, training, tmp_path
):
    path, runs = study
    u = [Y, {"key": "*/rate", "axes": "sample point"}]
    own = card(path, {"history": history}, u=u)
    recipe = {"steps": 60, "batch": 16, "checks": 1, **training}
    rows = run(own, ["persistence", model], tmp_path, training=recipe)
    assert rows.rollout[model] < 0.5 * rows.rollout["persistence"]

    saved, errors = mnobench.load_model(rows.model_path[model]), []
    for nodes, frames, rate in in_test(own, runs):
        start = np.stack([frames[:history], np.tile(rate, (history, 1))], -1)[None, None]
        rolled = saved.rollout(u=start.astype("f4"), sensors=nodes.astype("f4"))[
            0, 0, ..., 0
        ].numpy()
        errors.append(np.linalg.norm(rolled - frames[history:]) / np.linalg.norm(frames[history:]))
    assert np.mean(errors) == pytest.approx(rows.rel_l2[model], 1e-2)

    given = torch.tensor(start, requires_grad=True)
    saved.rollout(u=given, sensors=nodes).sum().backward()
    ends = [saved.rollout(u=start * (1 + h), sensors=nodes).sum().item() for h in (1e-6, -1e-6)]
    assert (given.grad * given).sum().item() == pytest.approx((ends[0] - ends[1]) / 2e-6, 1e-2)


def test_folders_with_meshes_and_lengths_of_their_own(tmp_path, cli):
    runs = []
    for number in range(10):
        mesh = out.plate(4 + number % 3, 3, 1 + number / 10)
        runs.append(
            (None, np.array([out.wave(mesh.points, t / 5, number) for t in range(3 + number % 2)]))
        )
        for step, values in enumerate(runs[-1][1]):
            out.saved(mesh, tmp_path / f"run_{number}/step_{step}.vtu", p=values)
    own = card(tmp_path / "run_*/step_*.vtu", y={"key": "p", "axes": "t point"})
    expected = out.persistence([frames[:3] for _, frames in in_test(own, runs)])
    rows = run(own, ["persistence", "transolver"], tmp_path / "out", training={"steps": 2})
    assert rows.rollout["persistence"] == pytest.approx(expected, 1e-5)


def test_an_export_reads_back_with_the_same_score(study, tmp_path, cli):
    import yaml

    own = card(str(study[0]), {"history": 2})
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(own))
    status, printed, error = cli("data", "export", "c.yaml", tmp_path / "e.h5")
    assert status == 0, error
    first, second = (
        run(each, ["persistence"], tmp_path / name).rollout.item()
        for name, each in (("a", own), ("b", yaml.safe_load(printed)))
    )
    assert first == pytest.approx(second, 1e-6)


def test_a_blow_up_on_a_padded_mesh_is_counted(study):
    data = mnobench.dataset(card(study[0]))
    data.samples("train")

    def explode(inputs):
        return torch.where(inputs.x[..., :1] > 2.5, torch.nan, 1.0)

    row = mnobench.evaluate(explode, data, out=study[0].parent / "blown", bounds=[]).iloc[0]
    assert row.rel_l2 > 100


def test_an_input_on_other_nodes_is_refused(study):
    u = {"key": "*/rate", "axes": "sample point", "points": "*/other"}
    with pytest.raises(InputError, match="u must lie on its nodes"):
        mnobench.dataset(card(study[0], u=u))


def test_groups_may_differ_in_both_their_meshes_and_their_lengths(tmp_path):
    rng, runs = np.random.default_rng(1), []
    with h5py.File(tmp_path / "d.h5", "w") as file:
        for number in range(12):
            xy = rng.random((5 + number % 3, 2))
            runs.append((xy, rng.normal(size=(3 + number % 4, len(xy)))))
            file.create_group(str(number)).update(xy=xy, w=runs[-1][1])
    own = card(tmp_path / "d.h5")
    rows = run(own, ["persistence", "transolver"], tmp_path / "out", training={"steps": 2})
    expected = out.persistence([frames[:3] for _, frames in in_test(own, runs)])
    assert rows.rollout["persistence"] == pytest.approx(expected, 1e-5)
    assert mnobench.dataset(own).samples("train").y.shape[1] == 3

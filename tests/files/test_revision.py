"""The same card and files give the same samples and splits, until `reader_revision` rises."""

import numpy as np

import mnobench
from mnobench.identity.digests import digest
from mnobench_files.finite import FiniteFamily

PINNED = {4: "3c3aeea0ab5eaab265aa8f3cc1a16e65"}
SPLITS = ("train", "validation", "holdout", "test")


def test_other_samples_or_splits_need_a_new_revision(tmp_path, save, family, drawn):
    numbers = (np.arange(1, 3841) ** 3 % 10007).reshape(120, 4, 8).astype(float)
    uneven = {"nu": np.arange(120) ** 2 // 400, "a": numbers[:, 0], "b": numbers[:, 1]}
    windows = np.stack([numbers[:, :2], numbers[:, 1:3]], 1).reshape(240, 2, 8)
    shared = {
        "alpha": numbers[:30, 0, :1],
        "u": numbers[:20, 1][None].repeat(30, 0),
        "x": np.arange(8),
    }
    rows = (f"S{i // 4},{a},{b},{c}" for i, (a, b, c) in enumerate(numbers[:, 0, :3]))
    (tmp_path / "t.csv").write_text("\n".join(["name,a,b,c", *rows]))
    pairs = {"u": {"key": "a", "axes": "sample x"}, "y": {"key": "b", "axes": "sample x"}}
    frames = {"key": "data", "axes": "sample t x"}
    families = [
        family(save("a.npy", data=numbers), y=frames, stride={"x": 2}),
        family(save("b.npy", data=windows), y=frames),
        family(save("c.npz", uneven), alpha={"key": "nu", "axes": "sample"}, **pairs),
        family(save("d.npz", shared, y=shared["u"] + shared["alpha"][..., None])),
        family(tmp_path / "t.csv", "table", outputs=["c"]),
    ]
    found = [
        (samples.inputs.alpha, samples.inputs.u, samples.y, samples.ids)
        for read in families
        for samples in (drawn(read, split) for split in SPLITS if read.size(split))
    ]
    assert digest(found) == PINNED.get(FiniteFamily.reader_revision)


def test_the_revision_is_in_the_id_of_a_single_trajectory_too(save, rng, monkeypatch):
    path = save("f.npz", w=rng.normal(size=(100, 8)))
    settings = {"path": path, "y": {"key": "w", "axes": "t x"}}
    card = {"family": "file", "settings": settings, "rollout": {"horizon": 4}}
    before = mnobench.dataset(card).id
    monkeypatch.setattr(FiniteFamily, "reader_revision", 99)
    assert mnobench.dataset(card).id != before

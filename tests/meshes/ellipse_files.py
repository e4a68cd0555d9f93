"""Samples with a mesh each, saved in the forms that users keep them in."""

import h5py
import numpy as np
import torch

from ellipses import ellipse

RNG = np.random.default_rng(0)
MESHES = [ellipse(RNG, 20, 40) for _ in range(120)]
U = {"key": "*/f", "axes": "sample point", "points": "*/xy"}
Y = {"key": "*/p", "axes": "sample point", "points": "*/xy"}
QUICK = {"steps": 10, "batch": 8, "checks": 1}


def saved_as(form, folder, meshes=MESHES):
    """The settings of a card for the same meshes in one of the forms that users keep them in."""
    if form == "groups":
        with h5py.File(folder / "d.h5", "w") as file:
            for i, mesh in enumerate(meshes):
                file.create_group(f"{i:04}").update(mesh)
        return {"path": folder / "d.h5", "u": U, "y": Y}
    if form == "list":
        torch.save(
            [{k: torch.tensor(v) for k, v in mesh.items()} for mesh in meshes], folder / "d.pt"
        )
        return {"path": folder / "d.pt", "u": {"key": "*/f", "axes": "sample point"}, "y": Y}
    if form == "files":
        for i, mesh in enumerate(meshes):
            np.savez(folder / f"m{i:04}.npz", **mesh)
        u, y = ({"key": key, "axes": "point", "points": "xy"} for key in "fp")
        return {"path": folder / "m*.npz", "u": u, "y": y}
    arrays = {
        key: np.full((len(meshes), 45, *meshes[0][key].shape[1:]), np.nan)
        for key in ("xy", "f", "p")
    }
    for i, mesh in enumerate(meshes):
        for key, padded in arrays.items():
            padded[i, -len(mesh["xy"]) :] = mesh[key]
    np.savez(folder / "d.npz", real=np.isfinite(arrays["p"]), **arrays)
    u, y = ({"key": key, "axes": "sample point", "points": "xy", "mask": "real"} for key in "fp")
    return {"path": folder / "d.npz", "u": u, "y": y}


def card(folder, form="groups", **settings):
    return {
        "name": "d",
        "family": "file",
        "settings": saved_as(form, folder) | {"independent": True} | settings,
    }


def meshes_of(samples):
    """The entry of `MESHES` that each row of some samples holds."""
    starts = {np.float32(mesh["xy"][0, 0]): mesh for mesh in MESHES}
    return [starts[np.float32(x)] for x in samples.inputs.x[:, 0, 0, 0].tolist()]

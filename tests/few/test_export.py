"""Exported files, run by torch and by ONNX Runtime on real samples."""

from dataclasses import dataclass

import onnxruntime
import pytest
import torch

import mnobench
from mnobench.api import Architecture, Model
from support import SMALL, narrow, run, small_suite

DARCY = {"name": "darcy", "settings": {"sensors": 8, "nodes": 12}, **SMALL}


def saved_path(folder, model, card=DARCY, **more):
    suite = small_suite(datasets=[card], models=[model], bounds=[], training={"steps": 5})
    return run(suite, folder / "out", **more)[0].model_path


def exported(path, **given):
    if path.suffix == ".pt2":
        return torch.export.load(path).module()(**given)
    arrays = {name: values.numpy() for name, values in given.items()}
    return torch.from_numpy(onnxruntime.InferenceSession(path).run(None, arrays)[0])


@pytest.mark.parametrize(
    "file",
    [
        "gp.onnx",
        "mno.onnx",
        "pca-net.onnx",
        "resnet.onnx",
        "multigrid.onnx",
        "multigrid.pt2",
        "kernel.pt2",
    ],
)
def test_the_file_agrees_with_predict_for_any_batch(tmp_path, cli, file):
    model = saved_path(tmp_path, narrow(file.partition(".")[0]))
    status, out, _ = cli("export", model, file)
    assert (status, out.endswith("-> y [operators, functions, 144, 1]\n")) == (0, True)
    test = mnobench.dataset(DARCY).samples("test").inputs
    for some in (test, test[:1].functions(slice(1))):
        expected = mnobench.load_model(model).predict(alpha=some.alpha, u=some.u)
        found = exported(tmp_path / file, alpha=some.alpha, u=some.u)
        assert (found - expected).norm() <= 1e-4 * expected.norm()


def test_of_a_rollout_it_is_one_step(tmp_path, cli):
    card = {"name": "ape-advection", **SMALL}
    model = saved_path(tmp_path, narrow("resnet"), card)
    assert cli("export", model, "step.pt2")[0] == 0
    test = mnobench.dataset(card).samples("test").inputs
    given = {"alpha": test.alpha} if test.alpha.numel() else {}
    second = exported(
        tmp_path / "step.pt2", **given, u=exported(tmp_path / "step.pt2", **given, u=test.u)
    )
    expected = mnobench.load_model(model).rollout(u=test.u, steps=2, **given)[:, :, 1]
    assert torch.allclose(second.flatten(), expected.flatten(), atol=1e-4)


class _Traced(Model):
    def forward(self, inputs):
        shift = 1.0 if torch.compiler.is_exporting() else 0.0
        return inputs.u.mean(2, keepdim=True).expand(-1, -1, inputs.x.shape[2], -1) + shift


@dataclass(frozen=True, kw_only=True)
class Traced(Architecture):
    learns = False

    def build(self, problem):
        return _Traced()


def test_a_file_that_would_differ_is_not_kept(tmp_path):
    from mnobench.scoring.export import export

    saved = mnobench.load_model(saved_path(tmp_path, Traced), architecture=Traced)
    with pytest.raises(mnobench.api.NotApplicable, match="differs from `predict`"):
        export(saved.model, saved.problem, tmp_path / "model.pt2")
    assert not (tmp_path / "model.pt2").exists()


@pytest.mark.parametrize(
    ("model", "file", "reason"),
    [
        ("mean", "model.txt", "expected a name that ends in .pt2 or .onnx"),
        ("mean", "no/model.pt2", "there is no folder"),
        ("gino", "model.pt2", "from the values of its inputs"),
    ],
)
def test_a_refusal_gives_its_reason(tmp_path, cli, model, file, reason):
    status, _, errors = cli("export", saved_path(tmp_path, narrow(model)), file)
    assert (status != 0, reason in " ".join(errors.split())) == (True, True)
    assert not (tmp_path / file).exists()

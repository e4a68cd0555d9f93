"""What CUDA computes differently from a CPU is never asked of it. This needs no GPU."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

import mnobench
from mnobench.api import Draw, Model, Problem, Space
from mnobench.api.fourier import inverse_real_fft, low_modes
from mnobench.isolation import isolated
from mnobench.registry import Registry
from mnobench.suite.plan import make_plan
from mnobench_families.dynamics import Dynamics
from mnobench_models.fno import FNO
from mnobench_models.gino import GINO
from models.toys import PROBLEMS, draw
from support import GENERATED_CARDS

REGISTRY = Registry.installed()
CARDS = GENERATED_CARDS


class Spectra(TorchFunctionMode):
    """Notes the share of each spectrum that an inverse real FFT loses. A Hermitian one has none."""

    def __init__(self):
        super().__init__()
        self.lost = []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        fields = func(*args, **kwargs)
        if func.__name__.startswith("fft_irfft"):
            forward = getattr(torch.fft, func.__name__.removeprefix("fft_i"))
            again = forward(fields, *args[1:], **kwargs)[..., : args[0].shape[-1]]
            self.lost.append(((again - args[0]).norm() / args[0].norm()).nan_to_num().item())
        return fields


@pytest.mark.parametrize("shape", [(6,), (7,), (4, 6), (5, 3), (3, 4, 2)])
def test_any_spectrum_gives_numpys_field_through_a_hermitian_one(shape):
    spectrum = torch.randn(2, *shape[:-1], shape[-1] // 2 + 1, dtype=torch.cdouble)
    axes = tuple(range(1, spectrum.ndim))
    with Spectra() as seen:
        torch.fft.irfftn(spectrum, shape, axes)
        fields = inverse_real_fft(spectrum, shape, "forward")
    np.testing.assert_allclose(fields, np.fft.irfftn(spectrum.numpy(), shape, axes, "forward"))
    assert seen.lost[0] > 0.01 and seen.lost[1] < 1e-12


@pytest.mark.parametrize("architecture", [FNO(width=4), GINO(width=4)])
@pytest.mark.parametrize("problem", ["line", "plane"])
def test_the_fourier_networks_invert_only_hermitian_spectra(architecture, problem):
    pytest.importorskip("neuralop")
    model = architecture.build(PROBLEMS[problem])
    with Spectra() as seen:
        model(draw(PROBLEMS[problem]).inputs)
    assert len(seen.lost) == architecture.depth and max(seen.lost) < 1e-5


@pytest.mark.parametrize("name", [name for name in CARDS if not name.startswith("shape")])
def test_the_families_invert_only_hermitian_spectra(name):
    class Enough(Exception):
        pass

    class First(Spectra):
        def __torch_function__(self, *args, **kwargs):
            if len(self.lost) >= 60:  # the first state and several steps
                raise Enough
            return super().__torch_function__(*args, **kwargs)

    suite = {"datasets": [name], "models": ["mean"], "bounds": []}
    dataset = make_plan(suite, REGISTRY).cells[0].dataset
    request = replace(dataset.request("train", 0), n_alpha=2, n_u=1)
    with suppress(Enough), First() as seen:
        dataset.family.component.draw(request)
    assert max(seen.lost, default=0) < 1e-5


def test_an_unstable_equation_keeps_its_spectra_hermitian_over_many_steps():
    settings = {"nodes": 16, "warmup": 300, "precision": "float32", "dimensions": 2, "growth": 1}
    family = Dynamics(**settings, cubic=-1, diffusion=0.01, dt=0.1, substeps=1, tolerance=1)
    with Spectra() as seen:
        family.draw(Draw(n_alpha=1, n_u=1))
    assert len(seen.lost) > 300 and max(seen.lost) < 1e-5


def switches():
    cudnn = torch.backends.cudnn
    return cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision, torch.get_float32_matmul_precision()


@pytest.mark.parametrize("recurrent", ["tf32", "ieee"])
def test_tf32_is_off_in_a_cell_and_in_a_saved_model_and_is_restored(monkeypatch, recurrent):
    class Watching(Model):
        def forward(self, inputs):
            seen.append(switches())
            return inputs.u

    monkeypatch.setattr(torch.backends.cudnn.rnn, "fp32_precision", recurrent)
    problem = Problem(alpha=Space(channels=0), u=Space(channels=1), v=Space(channels=1))
    with isolated():
        seen = [switches()]
        assert not torch.backends.cudnn.allow_tf32
    mnobench.SavedModel(model=Watching(), problem=problem).predict(u=torch.ones(1, 1, 1))
    assert seen == [("ieee", "ieee", "highest")] * 2
    assert switches() == ("tf32", recurrent, "highest")


@pytest.mark.parametrize("norm", ["forward", "backward", "ortho"])
@pytest.mark.parametrize(("size", "count"), [(8, 3), (8, 9), (7, 4)])
def test_the_low_modes_have_the_derivatives_of_finite_differences(size, count, norm):
    fields = torch.randn(2, size, dtype=torch.float64, requires_grad=True)
    assert low_modes(fields, count, norm).equal(torch.fft.rfft(fields, norm=norm)[:, :count])
    assert torch.autograd.gradcheck(low_modes, (fields, count, norm))
    assert torch.autograd.gradgradcheck(low_modes, (fields, count, norm))

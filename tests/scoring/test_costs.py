"""FLOPs, latency and the peak memory of a fit."""

import math
import time
from dataclasses import dataclass

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention
from torch.utils.flop_counter import FlopCounterMode

import mnobench
from mnobench.scoring.costs import FlopCounter
from mnobench_models.mean import Mean
from support import SMALL, run, small_suite

NODES = 64


def counted(function, *arguments):
    with FlopCounter() as counter, torch.no_grad():
        function(*arguments)
    return counter.flops


def flops(tmp_path, name, **settings):
    datasets, models = [{"name": "heat-burgers", **SMALL}], [{"name": name, "settings": settings}]
    (record,) = run(small_suite(datasets=datasets, models=models, bounds=[]), tmp_path)
    return record.costs.flops


def test_on_real_products_and_convolutions_it_agrees_with_torch():
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 5, 3), torch.nn.GELU(), torch.nn.Linear(6, 7))
    fields = torch.ones(2, 3, 8, 8)
    with FlopCounterMode(display=False) as theirs:
        network(fields)
    assert counted(network, fields) == theirs.get_total_flops() > 0


def test_it_counts_what_torch_misses():
    fields, waves = torch.ones(3, 8, 16), torch.ones(4, 4, dtype=torch.complex64)
    assert counted(torch.fft.rfft2, fields) == 3 * 2.5 * 128 * 7
    assert counted(torch.fft.irfft, waves) == pytest.approx(4 * 2.5 * 6 * math.log2(6))
    assert counted(torch.fft.fft, waves) == 4 * 5 * 4 * 2
    assert counted(torch.mm, waves, waves) == 8 * 4**3
    assert counted(scaled_dot_product_attention, *[fields[None]] * 3) == 2 * 3 * 2 * 8 * 8 * 16


def test_the_flops_of_a_perceptron(tmp_path):
    sizes = (NODES + 2) * 32 + 32 * 32 + 32 * NODES
    assert flops(tmp_path, "mlp", width=32, depth=2) == pytest.approx(2 * sizes, rel=0.01)


def test_the_flops_of_a_residual_network(tmp_path):
    block = 3 * 16 * 32 + 16 * 16  # two gated convolutions, and a mixture of the channels
    by_hand = 2 * NODES * (9 * 3 * 16 + 6 * block + 9 * 16)
    assert flops(tmp_path, "resnet", width=16) == pytest.approx(by_hand, rel=0.02)


def test_the_flops_of_an_fno(tmp_path):
    pytest.importorskip("neuralop")
    transforms, modes = 2 * 16 * 2.5 * NODES * 6, 13 * 8 * 16**2
    layer = transforms + modes + 2 * NODES * 3 * 16**2  # with a skip and a perceptron
    by_hand = 3 * layer + 2 * NODES * (5 * 16 + 16 * 16 + 16)
    assert flops(tmp_path, "fno", width=16) == pytest.approx(by_hand, rel=0.02)


def test_a_model_outside_torch_has_a_latency_and_no_flops():
    def predict(inputs):
        time.sleep(0.02)
        return inputs.u.numpy() @ torch.eye(1).numpy()

    row = mnobench.evaluate(predict, {"name": "green", **SMALL}, bounds=[]).iloc[0]
    assert not {"costs.flops", "costs.peak_bytes"} & {*row.index}
    assert row["costs.latency"] >= 0.02 > row["costs.query"]


@dataclass(frozen=True, kw_only=True)
class Hoarder(Mean):
    megabytes: int = 0

    def fit(self, model, training):
        pieces = [torch.ones(250_000) for _ in range(self.megabytes)]
        time.sleep(0.2)
        del pieces


def test_the_peak_memory_is_that_of_each_fit_whatever_ran_before(tmp_path):
    models = [{"architecture": Hoarder, "sweep": {"megabytes": [200, 100, 0]}}]
    records = run(small_suite(models=models, bounds=[]), tmp_path, workers=1)
    peaks = [r.costs.peak_bytes / 1e6 for r in records]
    assert peaks == pytest.approx([200, 100, 0], abs=20)

"""The GPU's path, on a device that computes on the CPU under CUDA's rules."""

from contextlib import closing

import pytest
import torch

import on_device
from mnobench.execution.worker import Worker
from mnobench_models.mean import Mean
from on_device import BRIEF, TASK_SIZES, TASKS, TINY
from support import run, small_suite


@pytest.fixture(autouse=True)
def one_guarded_step(monkeypatch):
    """As on the device, where each further call of a model is slow."""
    monkeypatch.setattr("mnobench.fitting.loop._GUARDED", 1)


@pytest.fixture(scope="module")
def there(tmp_path_factory):
    if not hasattr(torch.utils.backend_registration, "_setup_privateuseone_for_python_backend"):
        pytest.skip("this torch has no pretend device")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MNOBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        worker = Worker()
    with closing(worker):
        yield worker.call


def test_every_architecture_bound_and_metric_gives_what_the_cpu_gives(there, tmp_path):
    suite = on_device.every_component()
    found, operations = there(on_device.records, suite, tmp_path / "device")
    assert operations > 1000
    assert [(r.model, r.reason, r.bounds) for r in found if r.failed or r.status != "ok"] == []
    for device, cpu in zip(found, run(suite, tmp_path / "cpu"), strict=True):
        assert device.metrics == pytest.approx(cpu.metrics, rel=0.05), device.model
        assert [b.status for b in device.bounds] == [b.status for b in cpu.bounds]
        assert there(on_device.saved_model_agrees, device.model_path)


@pytest.mark.parametrize(("card", "models"), TASKS)
def test_every_task_gives_what_the_cpu_gives(there, tmp_path, card, models):
    suite = {
        "datasets": [TASK_SIZES | card],
        "models": models,
        "training": BRIEF,
        "bounds": "holdout",
    }
    found, _ = there(on_device.records, suite, tmp_path / "device")
    assert [(r.model, r.reason, r.bounds) for r in found if r.failed or r.status != "ok"] == []
    for device, cpu in zip(found, run(suite, tmp_path / "cpu"), strict=True):
        assert device.metrics == pytest.approx(cpu.metrics, rel=0.05), device.model
        assert len(device.resolutions) == len(cpu.resolutions)


@pytest.mark.parametrize(
    "recipe", [{"loss": "h1", "clip": 1}, {"optimizer": "adamw", "loss": "channel_rel_l2"}]
)
def test_a_checkpoint_is_written_and_read_there(there, tmp_path, recipe):
    suite = small_suite(models=[TINY], bounds=[], training={"steps": 6, "checks": 3, **recipe})
    ((resumed,), _) = there(on_device.records, suite, tmp_path / "device", 3)
    assert resumed.metrics == pytest.approx(run(suite, tmp_path / "cpu")[0].metrics, rel=1e-3)


@pytest.mark.parametrize("recipe", [{}, {"loss": "h1", "clip": 1}, {"optimizer": "adamw"}])
def test_no_unguarded_step_waits_for_the_device(there, recipe):
    few, many = (there(lambda n=n: on_device.fitted(TINY, steps=n, **recipe))[0] for n in (2, 14))
    assert few == many > 0


def test_weights_are_rounded_there(there, tmp_path):
    few, many = (
        there(lambda n=n: on_device.fitted(TINY, steps=n, quantise=True))[0] for n in (10, 20)
    )
    assert few == many
    suite = small_suite(
        models=[TINY], bounds="compression", training={"steps": 9, "quantise": True}
    )
    ((record,), _) = there(on_device.records, suite, tmp_path, 8)
    assert record.bounds[0].terms["weights"] == record.parameters


def test_data_that_do_not_fit_stay_on_the_host(there):
    for architecture in (TINY, Mean()):
        whole, batches = (
            there(lambda a=architecture, free=free: on_device.fitted(a, steps=3, free=free))
            for free in (10**12, 10**4)
        )
        assert (whole[1], batches[1]) == ("pretend", "cpu")
        assert torch.equal(whole[2], batches[2])

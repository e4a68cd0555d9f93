"""The mean of several fits."""

import pytest
import torch

import mnobench
from mnobench.api import Draw
from mnobench_families.green import Green
from support import SMALL, run, small_suite


def ensemble(member, **settings):
    return {"name": "ensemble", "settings": {"member": member, "count": 3, **settings}}


def test_it_is_the_mean_of_members_that_differ_and_share_the_steps(tmp_path):
    small = {"name": "mno", "settings": {"width": 8}}
    suite = small_suite(models=[ensemble(small), small], training={"steps": 30}, bounds="holdout")
    record, single = run(suite, tmp_path)
    assert (record.steps, record.parameters) == (30, 3 * single.parameters)
    assert record.certificate
    saved, inputs = (
        mnobench.load_model(record.model_path),
        Green().draw(Draw(n_alpha=4, n_u=2)).inputs,
    )
    first, second, third = (member(inputs) for member in saved.model.members)
    assert not torch.allclose(first, second, rtol=0.01)
    torch.testing.assert_close(saved(inputs), (first + second + third) / 3)


def test_the_members_share_a_budget_in_epochs(tmp_path):
    suite = small_suite(models=[ensemble("mlp"), "mlp"], training={"epochs": 6, "batch": 16})
    assert [record.steps for record in run(suite | {"bounds": []}, tmp_path)] == [24, 24]


def test_a_closed_form_member_keeps_its_own_fit_and_restore(tmp_path):
    together, alone = run(small_suite(models=[ensemble("kernel"), "kernel"], bounds=[]), tmp_path)
    assert together.metrics == pytest.approx(alone.metrics, rel=1e-4)


def test_a_member_that_reads_examples_gets_them(tmp_path):
    card = {"name": "green", "context": 2, **SMALL}
    suite = small_suite(datasets=[card], models=[ensemble("in-context", width=8)], bounds=[])
    (record,) = run(suite | {"training": {"steps": 3}}, tmp_path)
    assert record.status == "ok", record.reason

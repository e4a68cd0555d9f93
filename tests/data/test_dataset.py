"""A card's samples as users get them, and selecting, joining and storing a batch."""

from dataclasses import dataclass

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import mnobench
from mnobench import InputError
from mnobench.api import Inputs, Samples
from mnobench.api.data import select
from mnobench.storage.samples import arrays, decode, encode
from mnobench_models.mean import Mean
from support import SMALL, run, small_suite

CARD = {"name": "green", **SMALL, "noise": 0.1, "n_x": 9, "points": "iid"}


def same(first, second):
    pairs = zip(arrays(first), arrays(second), strict=True)
    return all(
        a == b if isinstance(a, tuple) else torch.equal(a, b) for (_, a, _), (_, b, _) in pairs
    )


def test_the_samples_are_those_that_a_run_trains_on(tmp_path):
    got = {}

    @dataclass(frozen=True, kw_only=True)
    class Spy(Mean):
        def fit(self, model, training):
            got.update(train=training.samples, validation=training.validation)

    run(small_suite(datasets=[CARD], models=[Spy], seeds=[4], bounds=[]), tmp_path)
    data = mnobench.dataset(CARD, seed=4)
    assert same(data.samples("train"), got["train"])
    assert same(data.samples("validation"), got["validation"])
    assert not same(mnobench.dataset(CARD).samples("train"), got["train"])


def test_a_loader_gives_each_operator_once_in_an_order_that_the_seed_fixes():
    data = mnobench.dataset(CARD)
    whole, loader = data.samples("train"), data.loader("train", batch=5)
    first, second = ([*loader] for _ in range(2))
    assert [len(batch) for batch in first] == [5, 5, 5, 1]
    shuffled = Samples.join(first)
    assert same(shuffled[shuffled.ids[:, 0].argsort()], whole[whole.ids[:, 0].argsort()])
    assert not same(shuffled, Samples.join(second))
    assert same(shuffled, Samples.join([*data.loader("train", batch=5)]))
    assert same(Samples.join([*data.loader("test", batch=7)]), data.samples("test"))


def test_writing_to_samples_changes_no_later_ones():
    data = mnobench.dataset(CARD)
    for samples in (data.samples("train"), *data.loader("train", batch=100)):
        samples.y.zero_()
    assert data.samples("train").y.all()
    assert next(iter(data.loader("train"))).y.all()


def test_a_wrong_split_or_batch_is_refused():
    data = mnobench.dataset(CARD)
    with pytest.raises(InputError, match="no split 'val'; it has train, validation"):
        data.samples("val")
    with pytest.raises(InputError, match="batch: expected a whole number"):
        data.loader("train", batch=0)


@st.composite
def batches(draw):
    a, u, q = (draw(st.integers(1, 4)) for _ in range(3))
    generator = torch.Generator().manual_seed(draw(st.integers(0, 99)))
    alpha, values, x, y = (
        torch.rand(shape, generator=generator)
        for shape in (
            (a, 1, draw(st.integers(0, 2))),
            (a, u, 3, 1),
            (*draw(st.sampled_from([(1, 1), (a, u)])), q, 2),
            (a, u, q, 2),
        )
    )
    text = draw(st.none() | st.tuples(*[st.text(max_size=3)] * a))
    inputs = Inputs(alpha=alpha, u=values, x=x, text=text)
    return Samples(inputs=inputs, y=y, ids=torch.arange(a * u).view(a, u))


@given(batches(), st.integers(1, 4))
def test_a_batch_survives_being_cut_stored_and_joined(samples, rows):
    assert same(Samples.join([decode(encode(part)) for part in samples.chunks(rows)]), samples)


@given(batches(), st.data())
def test_selecting_is_indexing_one_value_at_a_time(samples, data):
    def indices(size, count):
        return data.draw(st.lists(st.integers(0, size - 1), min_size=count, max_size=count))

    a, u, q, _ = samples.y.shape
    rows, points = indices(a, 3), indices(q, 2)
    functions = [indices(u, 2) for _ in rows]
    got = select(samples, *map(torch.tensor, (rows, functions, points)))
    x, got_x = (s.inputs.x.expand(*s.y.shape[:3], 2) for s in (samples, got))
    for i, row in enumerate(rows):
        assert torch.equal(got.inputs.alpha[i], samples.inputs.alpha[row])
        assert samples.inputs.text is None or got.inputs.text[i] == samples.inputs.text[row]
        for j, function in enumerate(functions[i]):
            assert got.ids[i, j] == samples.ids[row, function]
            assert torch.equal(got.inputs.u[i, j], samples.inputs.u[row, function])
            assert torch.equal(got.y[i, j], samples.y[row, function, points])
            assert torch.equal(got_x[i, j], x[row, function, points])

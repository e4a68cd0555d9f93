"""The pictures that records keep, against a model whose error is known in closed form."""

from dataclasses import dataclass
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from mnobench.api import Axis, Inputs, Range, Samples, Space
from mnobench.scoring.answers import Answers
from mnobench.scoring.examples import find_examples
from mnobench.scoring.fitted import Fitted
from mnobench.storage.records import Example, Packed
from mnobench_families.green import Green
from support import run, small_suite

SIZES = [0.3, 0.1, 0.9, 0.2, 0.5]  # each operator's relative error; the median is the first
FACTORS = [1.5, 0.4, 1.1]  # and each function's share of it; the median is the last


def field(points, channels):
    """[Q, C]: different along every axis and in every channel."""
    plane = 1 + points @ torch.arange(1.0, points.shape[1] + 1).to(points)
    return plane[:, None] * torch.arange(1, channels + 1)


class Scaled(torch.nn.Module):
    """The truth times 1 + alpha u."""

    def __init__(self, channels):
        super().__init__()
        self.channels = channels

    def forward(self, inputs):
        gain = 1 + inputs.alpha[:, None] * inputs.u
        return gain * field(inputs.x[0, 0], self.channels)


@dataclass
class Split:
    """Stands in for a data set, and hands out the test split two operators at a time."""

    space: Space
    spec = SimpleNamespace(family=SimpleNamespace(component=Green()))

    @property
    def problem(self):
        return SimpleNamespace(v=self.space, alpha=Space.vector(Range(name="a", low=0, high=1)))

    def split(self, name):
        return self

    request = None

    def blocks(self):
        points = self.space.points.float() if self.space.axes else torch.zeros(1, 0)
        inputs = Inputs(
            alpha=torch.tensor(SIZES).view(5, 1, 1),
            u=torch.tensor(FACTORS).view(1, 3, 1, 1).expand(5, -1, -1, -1),
            x=points[None, None],
        )
        y = field(points, self.space.channels).expand(5, 3, -1, -1)
        return Samples(inputs=inputs, y=y, ids=torch.arange(15).view(5, 3)).chunks(2)


def examples(space):
    return find_examples(Answers(Fitted(Scaled(space.channels))), Split(space))


def coordinates(example):
    axes = [torch.tensor(axis.values()) for axis in example.points]
    return torch.cartesian_prod(*axes) if example.grid else torch.stack(axes, 1)


def grid(names, nodes, **keys):
    return Space.on_grid([Axis(name=name) for name in names], nodes, **keys)


def scattered(names, count):
    points = torch.rand(count, len(names), generator=torch.Generator().manual_seed(0)).double()
    return Space(axes=tuple(Axis(name=name) for name in names), points=points)


@pytest.mark.parametrize(
    ("space", "count", "is_grid"),
    [
        (grid("x", [20]), 20, False),
        (grid("x", [1000]), 128, False),
        (scattered("x", 50), 50, False),
        (grid("tx", [5, 7]), 35, True),
        (grid("tx", [64, 128]), 32 * 32, True),
        (scattered("xy", 999), 256, False),
    ],
)
def test_the_median_and_the_worst_operator_are_drawn_where_they_lie(space, count, is_grid):
    typical, worst = examples(space)
    assert [(e.kind, e.row, e.alpha) for e in (typical, worst)] == [
        ("typical", 0, {"a": 0.3}),
        ("worst", 2, {"a": 0.9}),
    ]
    for example, size in ((typical, 0.3), (worst, 0.9)):
        points = coordinates(example)
        assert (len(points), example.grid) == (count, is_grid)
        assert example.rel_l2 == pytest.approx(size, rel=1e-5)
        truth = field(points, 1)[:, 0]
        tolerance = 1e-2 if len(example.axes) == 2 else 1e-4
        assert example.truth.values() == pytest.approx(truth.tolist(), abs=tolerance)
        assert example.error.values() == pytest.approx((size * 1.1 * truth).tolist(), abs=tolerance)
    assert len(typical.model_dump_json()) < 3500


def test_three_dimensions_are_cut_at_the_last_time_in_the_channel_with_most_error():
    example = examples(grid("txy", [3, 4, 5], channels=2))[0]
    assert (example.axes, example.at, example.channel) == (["x", "y"], {"t": 1}, "1")
    points = torch.nn.functional.pad(coordinates(example), (1, 0), value=1)
    assert example.truth.values() == pytest.approx(field(points, 2)[:, 1].tolist(), abs=0.03)


def test_a_vector_is_drawn_over_its_channels():
    example = examples(Space(channels=4))[0]
    assert example.axes == ["channel"]
    assert example.truth.values() == pytest.approx([1, 2, 3, 4], abs=1e-4)


@pytest.mark.parametrize("space", [Space(), grid("x", [1]), scattered("xyz", 9)])
def test_what_cannot_be_drawn_gives_no_example(space):
    assert examples(space) == []


def test_only_the_suites_first_seed_keeps_examples_and_the_worst_is_the_metrics(tmp_path):
    suite = small_suite(seeds=[7, 0], bounds=[], metrics=["worst_operator"])
    first, second = run(suite, tmp_path)
    assert (first.seed, second.examples) == (7, [])
    assert first.examples[1].rel_l2 == pytest.approx(first.metrics["worst_operator"])


@given(st.lists(st.floats(-1e38, 1e38), min_size=1), st.sampled_from([8, 16]))
def test_packing_loses_at_most_half_a_level(values, bits):
    step = (max(values) - min(values)) / (2**bits - 1)
    assert Packed.of(values, bits).values() == pytest.approx(values, rel=1e-9, abs=0.501 * step)


@pytest.mark.parametrize("levels", ["AAAA", "not base 64", ""])
def test_an_example_with_the_wrong_number_of_values_is_refused(levels):
    data = examples(grid("x", [20]))[0].model_dump()
    data["error"]["levels"] = levels
    with pytest.raises(ValidationError):
        Example.model_validate(data)

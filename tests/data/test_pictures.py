"""Sections of functions whose values are a known formula of their coordinates."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import mnobench
from mnobench.api import Axis, Space
from mnobench.cli.plot import draw_samples, figure_of
from mnobench.data.pictures import Section


def formula(t=0.0, x=0.0, y=0.0, z=0.0):
    return t + 10 * x + 100 * y + 1000 * z


@given(
    names=st.sampled_from(["x", "tx", "xy", "txy", "xyz", "txyz"]),
    sizes=st.lists(st.sampled_from([3, 5, 9]), min_size=4, max_size=4),
    most=st.integers(2, 10),
)
def test_a_section_keeps_each_value_at_its_place(names, sizes, most):
    space = Space.on_grid([Axis(name=name) for name in names], sizes[: len(names)])
    values = formula(**dict(zip(names, space.points.T, strict=True)))
    shown = Section.of(space, values).thinned(line=most, grid=most, scattered=1)
    fixed = {"txy": {"t": 1}, "xyz": {"z": 0.5}, "txyz": {"t": 1, "z": 0.5}}.get(names, {})
    assert shown.at == fixed
    for name, nodes in zip(shown.axes, shown.coordinates, strict=True):
        assert (len(nodes), nodes[0], nodes[-1]) == (min(most, sizes[names.index(name)]), 0, 1)
    nodes = torch.meshgrid(*map(torch.tensor, shown.coordinates), indexing="ij")
    expected = formula(**dict(zip(shown.axes, nodes, strict=True)), **fixed)
    torch.testing.assert_close(shown.values.float(), expected.flatten())


def test_each_cell_of_a_picture_has_the_value_of_its_node(tmp_path):
    x, y = torch.tensor([0.0, 0.1, 1.0]), torch.tensor([0.0, 0.4, 0.6, 1.0])
    u = torch.rand(20, 1, generator=torch.Generator().manual_seed(0))
    torch.save(
        {"x": x, "y": y, "u": u, "v": u[..., None] + formula(x=x[:, None], y=y)},
        path := tmp_path / "f.pt",
    )
    fields = {"u": {"key": "u", "axes": "sample channel"}, "y": {"key": "v", "axes": "sample x y"}}
    data = mnobench.dataset({"family": "file", "settings": {"path": path, **fields}})
    (given_,), cells = (each["data"]["values"] for each in figure_of(data).spec["concat"][:2])
    for a, b in torch.cartesian_prod(x, y).tolist():
        (cell,) = (c for c in cells if c["x"] <= a <= c["x2"] and c["y"] <= b <= c["y2"])
        assert cell["value"] == pytest.approx(given_["value"] + formula(x=a, y=b), rel=1e-5)


@pytest.mark.parametrize(("ending", "start"), [("svg", b"<svg"), ("PDF", b"%PDF")])
def test_the_ending_chooses_the_type_of_the_picture(tmp_path, ending, start):
    draw_samples({"card": "green", "n_alpha": 3}, tmp_path / f"p.{ending}")
    assert (tmp_path / f"p.{ending}").read_bytes().startswith(start)

import sys
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from mnobench.api import Axis, NotApplicable, Problem, Space
from mnobench_models.fno import FNO
from mnobench_models.grids import OnGrid, common_axes, ticks
from mnobench_models.wrapping import from_neuraloperator
from models.toys import LINE, PAIR, PROBLEMS, T, X, Y, draw, grid
from support import run

neuralop = pytest.importorskip("neuralop")


def test_without_the_package_it_declines_with_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "neuralop.models", None)
    with pytest.raises(NotApplicable, match=r'pip install "mnobench\[fno\]"'):
        FNO().build(PROBLEMS["line"])


@pytest.mark.parametrize(
    ("modes", "shape"),
    [((5,), (8,)), ((9,), (5,)), ((8, 8), (8, 8)), ((9, 7), (6, 4)), ((4, 5, 4), (6, 8, 7))],
)
def test_a_fourier_layer_equals_the_packages_own_on_finer_and_coarser_grids(modes, shape):
    settings = {"n_modes": modes, "in_channels": 1, "out_channels": 1, "hidden_channels": 2}
    ours, theirs = from_neuraloperator("FNO", **settings), neuralop.FNO(**settings)
    theirs.load_state_dict(ours.state_dict())
    fields = torch.randn(3, 2, *shape)
    assert_close(*(network.fno_blocks.convs[0](fields) for network in (ours, theirs)))


@pytest.mark.parametrize("channel_mlp", [False, True])
def test_it_equals_the_packages_own_network(channel_mlp):
    field = grid((X, 6), (Y, 8))
    problem = Problem(alpha=PAIR, u=field, v=replace(field, channels=2))
    model = FNO(width=4, depth=2, modes=2, padding=0.25, channel_mlp=channel_mlp).build(problem)
    theirs = neuralop.FNO(
        n_modes=(5, 5),
        in_channels=6,
        out_channels=2,
        hidden_channels=4,
        n_layers=2,
        lifting_channel_ratio=0,
        projection_channel_ratio=1,
        positional_embedding=None,
        use_channel_mlp=channel_mlp,
        channel_mlp_expansion=1.0,
        domain_padding=[0, 0.25],
    )
    theirs.load_state_dict(model.network.state_dict())
    inputs = draw(problem, 1, 1).inputs
    x, y = field.points.float().T
    turn = 2 * torch.pi * x
    channels = [inputs.u.flatten(), -turn.cos(), -turn.sin(), (y - 1) / 2]
    channels += [value.expand(48) for value in inputs.alpha.flatten()]
    expected = theirs(torch.stack(channels).view(1, 6, 6, 8))
    assert_close(model(inputs)[0, 0], expected[0].flatten(1).T)


@pytest.mark.parametrize("axes", [((T, 3), (X, 5)), ((X, 5), (T, 3)), ((Y, 4), (T, 3), (X, 5))])
def test_outputs_land_on_their_own_nodes(axes):
    """With a network that returns u(x) + 10 (its output channel), v is u(x) + 10 (2 t + c)."""
    v = replace(grid(*axes, channels=2), sup=None)
    problem = Problem(alpha=PAIR, u=grid(*(pair for pair in axes if pair[0] is not T)), v=v)
    model, inputs = FNO().build(problem), draw(problem).inputs
    offsets = 10 * torch.arange(6.0).view(-1, *[1] * len(problem.u.axes))
    model.network.forward = lambda fields: fields[:, :1] + offsets
    time = [axis for axis, _ in axes].index(T)
    u = inputs.u.view(6, 3, *problem.u.grid, 1).unsqueeze(2 + time)
    expected = u + 10 * (2 * v.points[:, time, None].float() + torch.arange(2)).view(*v.grid, 2)
    assert_close(model(inputs), expected.flatten(2, -2))


def test_an_odd_grid_keeps_a_constant_field_constant_along_it():
    field = grid((Y, 5), (X, 6))
    problem = Problem(alpha=Space(channels=0), u=field, v=field)
    model, inputs = FNO().build(problem), draw(problem).inputs
    model.position.zero_()
    got = model(replace(inputs, u=torch.ones_like(inputs.u)))
    assert_close(got, got[:, :, :1].expand_as(got))


def test_fields_are_interpolated_broadcast_or_stacked_by_the_names_of_their_axes():
    z = Axis(name="z")
    source, target = grid((T, 2), (Y, 3), channels=2), grid((Y, 5), (z, 4))
    t, y = source.points.float().T
    layout = OnGrid(source, ticks(target), common_axes(source, target))
    got = layout(torch.stack([y + t, -y], dim=-1).view(1, 1, -1))
    y = Y.nodes(5).float()
    assert layout.channels == 4
    assert_close(got[0, 0], torch.stack([y, -y, y + 2, -y])[..., None].expand(4, 5, 4))


def test_earlier_frames_are_channels_and_not_an_axis_in_common():
    earlier, later = grid((T, 3), (X, 8)), grid((replace(T, extent=(3.0, 9.0)), 4), (X, 8))
    assert FNO().build(Problem(alpha=PAIR, u=earlier, v=later)).u.channels == 3


def test_a_vector_input_is_declined():
    with pytest.raises(NotApplicable, match="common axis"):
        FNO().build(Problem(alpha=PAIR, u=Space(channels=3), v=LINE))


def test_complex_weights_count_twice_and_are_stored_as_real():
    model = FNO().build(PROBLEMS["line"])
    state = {key: t for key, t in model.state_dict().items() if key.startswith("network")}
    assert {tensor.dtype for tensor in state.values()} == {torch.float32}
    assert sum(tensor.numel() for tensor in state.values()) == model.count_parameters()


def test_the_memory_estimate_covers_what_the_backward_pass_keeps():
    field = grid((X, 16), (Y, 16))
    problem, kept = Problem(alpha=PAIR, u=field, v=field), {}
    model, inputs = FNO(modes=2).build(problem), draw(problem, 16, 4).inputs

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        model(inputs)
    assert 1 < 64 * FNO(modes=2).activation_bytes(problem) / sum(kept.values()) < 2


@pytest.mark.slow
def test_it_beats_the_published_error_on_the_small_darcy_files(shared, tmp_path):
    folder = shared / "data" / "neuraloperator"
    files = {"path": f"{folder}/darcy_train_16.pt", "test_path": f"{folder}/darcy_test_16.pt"}
    suite = {
        "seeds": [0],
        "datasets": [{"name": "darcy-16", "family": "file", "settings": files}],
        "models": ["fno"],
        "training": {"steps": 500, "batch": 32},
        "bounds": [],
    }
    (record,) = run(suite, tmp_path)
    assert record.metrics["rel_l2"] < 0.0975

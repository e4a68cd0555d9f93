"""`mnobench data smoothness`, against families whose constants are known."""

import math
from dataclasses import dataclass

import pytest
import torch

from mnobench.api import Axis, FourierSeries, GeneratedFamily, Problem, Space
from mnobench.data.smoothness import measure
from mnobench.errors import InputError
from mnobench.registry import Registry
from mnobench_families.green import Green

GENERATED = [
    entry
    for entry in Registry.installed().entries("family")
    if issubclass(entry.load(), GeneratedFamily)
]
PLANE = (Axis(), Axis(name="y", extent=(0, 2)))
GRID = Space.on_grid(PLANE, [3, 4])
PLUGIN = """
from dataclasses import dataclass
from mnobench.api import GeneratedFamily, Problem, Space

@dataclass(frozen=True, kw_only=True)
class Doubling(GeneratedFamily):
    def problem(self):
        return Problem(alpha=Space(channels=0), u=Space(sup=1), v=Space(sup=1))

    def sample_u(self, rng):
        return rng.uniform(1, 1)

    def solve(self, alpha, u, x):
        return {}
"""


@dataclass(frozen=True, kw_only=True)
class Planes(GeneratedFamily):
    """alpha = a x and u = b y, for a and b of size 1 or 2, give (3 a + 5 b) y."""

    chunk = 5
    v: Space = GRID

    def problem(self):
        return Problem(alpha=GRID, u=GRID, v=self.v)

    def sample_alpha(self, rng, *, ood):
        a = 1 + rng.integers(1, 1, below=2)
        return lambda x: a * x[:, :1]

    def sample_u(self, rng):  # from the global generator, as some plugins do
        return -torch.randint(1, 3, (*rng.keys.shape, 1, 1)) * GRID.points[:, 1:]

    def solve(self, alpha, u, x):
        assert u.shape[1] <= self.chunk
        a, b = alpha(x.new_ones(1, 2))[:, None], u[:, :, -1:] / 2
        return (3 * a + 5 * b) * x[..., 1:]


@pytest.mark.parametrize(
    "v",
    [GRID, GRID.at(None), GRID.at(torch.tensor([[0, 2.0], [1, 1], [0, 2], [0, 0]]).double())],
    ids=["grid", "no nodes", "scattered"],
)
def test_linear_functions_give_their_exact_constants(v):
    found = measure(Planes(v=v), count=12)
    values = {name: (space.largest, space.slope) for name, space in found.spaces.items()}
    for name, expected in {"alpha": (2, 2), "u": (4, 2), "output": (14, 7)}.items():
        assert values[name] == pytest.approx(expected)
    assert found.slopes == pytest.approx({"u": 5, "alpha": 6})


@pytest.mark.parametrize("sensors", [1, 64])
def test_greens_slope_in_u_is_at_most_an_eighth(sensors):
    found = measure(Green(sensors=sensors))
    assert 0.05 < found.slopes["u"] <= 1 / 8
    assert all(space.largest <= space.declared for space in found.spaces.values())


def test_a_constant_source_on_the_whole_interval_reaches_it():
    found = measure(Green(lengths=(1, 1), inputs=FourierSeries(modes=1), nodes=65))
    assert found.slopes["u"] == pytest.approx(1 / 8, rel=1e-9)
    # v = u x (1 - x) / 2 is steepest over the first step.
    assert found.spaces["output"].slope == pytest.approx(found.spaces["u"].largest * 63 / 128)
    assert found.spaces["u"].slope == 0
    assert found.spaces["alpha"].slope == "a vector has no domain"
    assert found.slopes["alpha"] == "alpha was the same in every sample"


def test_one_point_has_no_slope():
    assert measure(Green(nodes=1), count=2).spaces["output"].slope == "seen at one point only"


@pytest.mark.parametrize("entry", GENERATED, ids=lambda entry: entry.name)
def test_every_generated_family_is_measured(entry):
    family = entry.load()(**{"dynamics": {"diffusion": (1e-3, 1e-2)}}.get(entry.name, {}))
    if entry.name.startswith("shape-"):
        with pytest.raises(InputError, match="a mesh of its own"):
            measure(family, count=2)
        return
    found = measure(family, count=2)
    slopes = [slope for slope in found.slopes.values() if not isinstance(slope, str)]
    assert len(slopes) == 1 + bool(family.problem().alpha.channels)
    assert all(0 < slope < math.inf for slope in slopes)


def test_the_command_follows_the_card_and_the_seed(cli):
    status, output, _ = cli("data", "smoothness", "green")
    assert status == 0 and "lower estimates" in output and "a vector has no domain" in output
    assert cli("data", "smoothness", "green")[1] == output
    assert cli("data", "smoothness", "green", "--seed", "1")[1] != output
    fixed = cli("data", "smoothness", "green", "--set", "settings.lengths=[1,1]")[1]
    assert "alpha was the same" in fixed


@pytest.mark.parametrize(
    ("solution", "status", "words"),
    [
        ("u.mul_(2)", 0, ["in u      2\n", "has no alpha", "bound on |output| is false"]),
        ("u / 0", 1, ["NaN or infinity in the output"]),
        ("u[0]", 1, ["expected [1, 32, 1, 1]"]),
        ("u.nothing", 1, ["AttributeError", "mine.py line"]),
    ],
)
def test_a_plugins_family_is_measured_or_its_fault_named(solution, status, words, cli, tmp_path):
    (path := tmp_path / "mine.py").write_text(PLUGIN.format(solution))
    got, output, errors = cli("data", "smoothness", "doubling", "--plugin", str(path))
    assert got == status and all(word in output + errors for word in words), output + errors


def test_a_file_has_no_solver(cli, tmp_path):
    path, sizes = tmp_path / "green.npz", ("n_alpha", "n_validation", "n_holdout", "n_test")
    assert cli("data", "export", "green", str(path), *(f"--set={n}=4" for n in sizes))[0] == 0
    status, _, errors = cli("data", "smoothness", "file", "--set", f"settings.path={path}")
    assert status == 2 and "not a generated family" in errors

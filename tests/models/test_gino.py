"""The settings and problems on which the package's GINO would build or predict something else."""

import pytest

from mnobench import NotApplicable
from mnobench.api import Axis, Problem
from mnobench_models.gino import GINO
from models.toys import PAIR, PROBLEMS, X, grid


# On the line, the kernel has 16 inputs. It has 4 outputs: u, two parameters and the mesh's mark.
@pytest.mark.parametrize("width", [2, 7, 8])
def test_a_kernel_keeps_hidden_layers_as_wide_as_its_input_or_output(width):
    network, hidden = GINO(width=width).build(PROBLEMS["line"]).network, 2 * width
    inward, outward = (
        [layer.in_features for layer in block.integral_transform.channel_mlp.fcs]
        for block in (network.gno_in, network.gno_out)
    )
    assert (inward, outward) == ([16, hidden], [16, hidden, hidden])


def test_outputs_beyond_the_reach_of_the_grid_are_declined():
    def frames(start, end):
        return grid((Axis(name="t", extent=(start, end)), 4), (X, 8))

    GINO(width=2).build(Problem(alpha=PAIR, u=frames(0.0, 1.0), v=frames(0.0, 1.05)))
    with pytest.raises(NotApplicable, match=r"along t the output covers \[1.25, 2.0\]"):
        GINO(width=2).build(Problem(alpha=PAIR, u=frames(0.0, 1.0), v=frames(1.25, 2.0)))


def test_one_channel_is_refused():
    with pytest.raises(ValueError, match="width: expected at least 2"):
        GINO(width=1)

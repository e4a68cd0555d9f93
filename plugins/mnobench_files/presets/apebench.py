"""APEBench's exports: an .npy array of trajectories, with its scenario in a JSON file."""

from mnobench_files.layouts.mapping import Layout, Ticks, one, space_axes
from mnobench_files.readers.containers import Container

# Settings that describe the export or the training, and not the equation.
_BOOKKEEPING = ("num_", "train_", "test_", "batch_size", "record_loss", "vlim", "circle_radius")
_OTHER_WORDS = ("optim_config", "report_metrics", "callbacks", "ic_config")
_COARSE = "attrs/coarse_proportion"  # it belongs to a solver that is not exported


def apebench(file: Container) -> Layout | None:
    if "data" not in file or "attrs/num_spatial_dims" not in file:
        return None
    space = space_axes(int(file.values("attrs/num_spatial_dims").sum()))
    attributes = [key for key in file.arrays if key.startswith("attrs/")]
    ignored = (*_BOOKKEEPING, *_OTHER_WORDS)
    defining = [key for key in attributes if not key.removeprefix("attrs/").startswith(ignored)]
    parameters = [key for key in file.numeric_keys(*defining) if key != _COARSE]
    words = [key for key in defining if not file[key].numeric]
    length = file.values("attrs/domain_extent").sum() if "attrs/domain_extent" in file else 1.0
    return Layout(
        name="APEBench",
        y=one("data", f"sample t channel {space}"),
        parameters=tuple(parameters),
        traits={key.removeprefix("attrs/"): " ".join(file.words(key)) for key in words},
        longer_test=True,
        grid=dict.fromkeys(space.split(), Ticks(extent=(0.0, float(length)), periodic=True)),
    )

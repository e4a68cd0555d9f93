"""Error against a swept setting, and against the new samples of a transfer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from mnobench.results.boards import Board
from mnobench.results.figures.chart import Axis, Figure, Styles, styles
from mnobench.results.figures.lines import error_axis, measured_axis, over_seeds, plot_curves
from mnobench.results.store import slug
from mnobench.results.studies.ablations import SIZES, SweepPoint, dataset_sweeps, model_sweeps
from mnobench.results.studies.transfer import transfers
from mnobench.results.text import setting

SEEDS = "Dots are means over seeds, and bars span the seeds."
_LOG_FROM = 4  # use a log axis if the values span this factor


def model_sweep_figures(board: Board) -> Iterator[Figure]:
    yield from _swept(model_sweeps(board), "sweep", "Error", board.metric, skipped=set())


def dataset_sweep_figures(boards: Sequence[Board]) -> Iterator[Figure]:
    for (name, metric), models in dataset_sweeps(boards).items():
        yield from _swept(models, f"sweep.{slug(name)}", f"{name}: error", metric, skipped=SIZES)


def _swept(
    groups: dict[str, list[SweepPoint]], stem: str, title: str, metric: str, skipped: set[str]
) -> Iterator[Figure]:
    """A figure for each key, with a line for each model and each value of its other keys."""
    everyone = [(name, variant) for name, variants in groups.items() for variant in variants]
    for key in dict.fromkeys(k for _, v in everyone for k in v.swept.values if k not in skipped):
        own = [(name, v) for name, v in everyone if key in v.swept.values]
        kept = [(name, v) for name, v in own if v.row.ranked]
        if not kept:
            continue
        # A parameter budget is only a limit, so plot each model's actual size.
        sized = key == "parameters" and all(v.row.parameters for _, v in kept)
        values: list[Any] = [v.row.parameters if sized else v.swept.values[key] for _, v in kept]
        names = [] if all(map(_is_number, values)) else [*dict.fromkeys(map(setting, values))]
        lines: dict[str, dict[float, Sequence[float]]] = {}
        models = {}
        for (name, variant), value in zip(kept, values, strict=True):
            others = [
                f"{k.rpartition('.')[2]}={setting(v)}"
                for k, v in variant.swept.values.items()
                if k != key
            ]
            label = f"{name}[{','.join(others)}]" if others else name
            line = lines.setdefault(label, {})
            place = names.index(setting(value)) if names else value
            line[place] = [*line.get(place, ()), *variant.row.errors.values()]
            models[label] = name
        palette = styles(lines)
        curves = [replace(over_seeds(models[n], palette[n], lines[n]), label=n) for n in lines]
        if names:
            x = Axis(key, -0.5, len(names) - 0.5, ticks=range(len(names)), names=names)
        elif sized:
            x = Axis.around(key, values)
        else:
            x = measured_axis(key, curves, log=max(values) >= _LOG_FROM * min(values))
        yield Figure(
            name=f"{stem}.{slug(key.replace('.', '-'))}",
            title=f"{title} against the swept {key}",
            caption=SEEDS
            + " Each model is drawn at its actual number of parameters." * sized
            + " Variants with a missing seed are left out." * (len(kept) < len(own)),
            spec=plot_curves(curves, x, error_axis(metric, curves)),
        )


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


def transfer_figures(boards: Sequence[Board], palette: Styles) -> Iterator[Figure]:
    for transfer in transfers(boards):
        tuned, scratch = transfer.rows
        curves = []
        for row, sizes in ((tuned, transfer.tuned), (scratch, transfer.scratch)):
            errors = {size: [*each.errors.values()] for size, each in sizes.items()}
            curves.append(over_seeds(row.model, palette[row.model], errors))
        x = measured_axis("new training functions", curves)
        yield Figure(
            name=transfer.name,
            title=f"{transfer.dataset}: with a parent and from scratch",
            caption=f"{tuned.model} starts from a parent, and {scratch.model} does not. {SEEDS}",
            spec=plot_curves(curves, x, error_axis(tuned.metric, curves)),
        )

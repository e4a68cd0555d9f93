"""`mnobench export`: write a saved model as a file that runs without mnobench."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from mnobench.cli.options import Plugins
from mnobench.errors import NotApplicable


def export(
    model: Annotated[Path, Argument(help="A saved model, from the folder `models` of a run.")],
    file: Annotated[Path, Argument(help="The file to write. Its name ends in .pt2 or .onnx.")],
    plugins: Plugins = None,
) -> None:
    """Write a model for torch.export or ONNX, with its scaling inside and any batch size.

    Its inputs are alpha and u in physical units, and its output is at the nodes of training. Of a
    rollout it is one step. The file is kept only if it agrees with `predict`.
    """
    from mnobench.fitting.saved import read_model
    from mnobench.scoring import export

    saved = read_model(model, plugins=plugins or ())
    try:
        signature = export.export(saved.model, saved.problem, file, saved._alpha_seen)
    except NotApplicable as reason:
        raise NotApplicable(f"{model} cannot be exported: {reason}") from None
    print(f"{file}: {signature}")

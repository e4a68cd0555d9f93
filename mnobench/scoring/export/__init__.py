"""Writes a saved model as a file that runs without mnobench, once that file has been checked."""

from pathlib import Path

import torch

from mnobench.api import Model, Problem
from mnobench.atomic import write_atomically
from mnobench.errors import InputError, MnobenchError, NotApplicable, file_errors
from mnobench.isolation import isolated
from mnobench.scoring.export.formats import FORMATS, quiet
from mnobench.scoring.export.standalone import Limits, Standalone
from mnobench.scoring.predict import predict

_CHECKED = ((1, 1), (5, 1), (2, 4), (300, 1))  # numbers of operators, and of functions for each
_MOST_VALUES = 2**20  # in the inputs and outputs of a check, if there are more than a few
_TOLERANCE = 1e-4


def exported(model: Model, problem: Problem, ending: str, seen: Limits = ()) -> bytes:
    """The file's bytes. Raises `NotApplicable` with the reason if it cannot be made."""
    with isolated(), torch.no_grad(), quiet():
        write, load = FORMATS[ending]()
        module = Standalone(model, problem, seen)
        try:
            run = load(content := write(module.program()))
            for operators, functions in _CHECKED:
                operators = min(operators, max(5, _MOST_VALUES // module.values))
                given = module.examples(operators, functions)
                expected = predict(model, module.inputs(**given))
                _require_same(run(given), expected, f"{operators} x {functions}")
        except MnobenchError as error:  # such as a model that needs the equation as text
            raise NotApplicable(str(error)) from None
        except Exception as error:  # torch and ONNX raise errors of many kinds
            while cause := error.__cause__:
                error = cause if isinstance(cause, Exception) else Exception(cause)
            reason = str(error).strip().partition("\n")[0][:300]
            raise NotApplicable(_explained(reason, ending)) from None
    return content


def _explained(reason: str, ending: str) -> str:
    if "data-dependent" in reason:
        return "its code takes branches or sizes from the values of its inputs, which a trace lacks"
    if "specialized" in reason:
        return "its code fixes the size of the batch. Write `x.shape[0]`, and not `len(x)`"
    if ending == ".onnx" and "complex" in reason:
        return "it computes with complex numbers, which ONNX lacks. Export it as .pt2"
    return f"its code cannot be traced: {reason}"


def _require_same(found: torch.Tensor, expected: torch.Tensor, batch: str) -> None:
    alike = found.shape == expected.shape
    if not (alike and (found - expected).double().norm() <= _TOLERANCE * expected.double().norm()):
        raise NotApplicable(f"the exported model differs from `predict` on {batch} functions")


def export(model: Model, problem: Problem, path: Path, seen: Limits = ()) -> str:
    """Returns the names and shapes of the file's inputs and output."""
    if (ending := path.suffix.lower()) not in FORMATS:
        raise InputError(f"{path}: expected a name that ends in {' or '.join(FORMATS)}")
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}")
    content = exported(model, problem, ending, seen)
    with file_errors(path):
        write_atomically({path: content})
    return Standalone(model, problem, seen).signature()

"""The two formats of an export: how each is written from a traced program, and run again."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr

import torch
from torch import Tensor
from torch.export import ExportedProgram

from mnobench.errors import InputError

Run = Callable[[dict[str, Tensor]], Tensor]
Format = tuple[Callable[[ExportedProgram], bytes], Callable[[bytes], Run]]


def _pt2() -> Format:
    def write(program: ExportedProgram) -> bytes:
        for name, value in program.constants.items():  # torch cannot save an empty view
            if isinstance(value, Tensor):
                program.constants[name] = torch.empty(value.shape, dtype=value.dtype).copy_(value)
        torch.export.save(program, file := io.BytesIO())
        return file.getvalue()

    def load(content: bytes) -> Run:
        module = torch.export.load(io.BytesIO(content)).module()
        return lambda given: module(**given)

    return write, load


def _onnx() -> Format:
    try:
        import onnxruntime
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise InputError(f'ONNX needs {error.name}: run `pip install "mnobench[onnx]"`') from None

    def write(program: ExportedProgram) -> bytes:
        converted = torch.onnx.export(program, output_names=["y"], dynamo=True, verbose=False)
        assert converted
        return converted.model_proto.SerializeToString()

    def load(content: bytes) -> Run:
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, torch.get_num_threads()
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        return lambda given: torch.from_numpy(
            session.run(None, {name: values.numpy() for name, values in given.items()})[0]
        )

    return write, load


FORMATS = {".pt2": _pt2, ".onnx": _onnx}


@contextmanager
def quiet() -> Iterator[None]:
    """The exporters print whole graphs and advice for their own developers."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)

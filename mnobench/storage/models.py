"""Trained models as safetensors files that also say how to rebuild them."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from mnobench.api import Architecture, Model, Problem
from mnobench.errors import InputError
from mnobench.identity.digests import plain
from mnobench.identity.origin import is_local
from mnobench.storage.seen import Seen

FORMAT_VERSION = 2


def encode_model(
    model: Model,
    name: str,
    architecture: Architecture,
    problem: Problem,
    fit: Mapping[str, Any],
    code: str | None = None,
    seen: Seen | None = None,
    familiar: Mapping[str, Tensor] | None = None,
) -> bytes:
    """The bytes of a model file.

    `code` is the digest of the architecture's code. `seen` includes what the parents saw.
    """
    seen = seen or Seen()
    tensors = {f"state.{key}": tensor for key, tensor in model.state_dict().items()}
    keys, points = problem.encode()
    tensors |= {f"points.{name}": values for name, values in points.items()}
    tensors |= {f"seen.{kind}": torch.from_numpy(some) for kind, some in seen.digests.items()}
    tensors |= {f"familiar.{key}": tensor for key, tensor in (familiar or {}).items()}
    header = {
        "format_version": FORMAT_VERSION,
        "architecture": name,
        "local": is_local(type(architecture).__module__),
        "source": code,
        "settings": plain(architecture),
        "problem": keys,
        "fit": fit,
        "partly_seen": seen.partial,
    }
    layout = torch.contiguous_format
    copies = {key: t.detach().cpu().clone(memory_format=layout) for key, t in tensors.items()}
    return safetensors.torch.save(copies, {"mnobench": json.dumps(header)})


def with_bands(content: bytes, bands: Mapping[str, Any], nodes: Tensor | None) -> bytes:
    """Add error bands, by name, to a model file, with the nodes they were calibrated on."""
    tensors, header = safetensors.torch.load(content), read_header(content)
    if nodes is not None:
        tensors["points.band"] = nodes.contiguous()
    return safetensors.torch.save(tensors, {"mnobench": json.dumps(header | {"bands": bands})})


def with_folds(content: bytes, folds: Sequence[bytes]) -> bytes:
    """Add the files of the models that were fitted without each fold, which its band needs."""
    tensors = safetensors.torch.load(content)
    for index, file in enumerate(folds):
        tensors[f"fold.{index}"] = torch.frombuffer(bytearray(file), dtype=torch.uint8)
    return safetensors.torch.save(tensors, {"mnobench": json.dumps(read_header(content))})


def weights_digest(content: bytes) -> str:
    """Names one model file. A fit under a budget in seconds gives another each time."""
    return hashlib.sha256(content).hexdigest()


def read_header(content: bytes) -> dict[str, Any]:
    # The library reads metadata only from files. They sit in the JSON after an 8-byte length.
    table = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    header = json.loads(table["__metadata__"]["mnobench"])
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"written in format {header['format_version']}, but this mnobench reads up to "
            f"{FORMAT_VERSION}. Upgrade mnobench."
        )
    return header


@contextmanager
def reading_model(prefix: str, expected: str) -> Iterator[None]:
    """Turn the errors of reading a missing or damaged model file into an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None
    except OSError as error:
        raise InputError(f"{prefix}{error.strerror}. Expected {expected}.") from None
    except (SafetensorError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{prefix}not a whole model file from mnobench ({error})") from None


def decode_model(content: bytes) -> tuple[dict[str, Any], Problem, dict[str, Tensor]]:
    """The header, the problem and the model's state."""
    tensors, header = safetensors.torch.load(content), read_header(content)
    if header["format_version"] == 1:
        _migrate(header, tensors)
    points, state, seen, header["familiar"], folds = (
        {key.removeprefix(prefix): t for key, t in tensors.items() if key.startswith(prefix)}
        for prefix in ("points.", "state.", "seen.", "familiar.", "fold.")
    )
    header["folds"] = [folds[str(index)].numpy().tobytes() for index in range(len(folds))]
    digests: Any = {
        kind: values.flatten().long().sort()[0].numpy() for kind, values in seen.items()
    }
    header["band_nodes"], header["seen"] = points.get("band"), Seen(digests, header["partly_seen"])
    return header, Problem.decode(header["problem"], points), state


def _migrate(header: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    """Format 1 lists at most the ids of samples. Those of a file change with the way it is read."""
    if "seen" in tensors:
        tensors["seen.samples"] = tensors.pop("seen")
    # Every problem from files has a scope.
    header["partly_seen"] = bool(header["problem"]["scope"])

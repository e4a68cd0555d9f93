"""Restores a model from its saved weights."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from mnobench.api import Architecture, Band, Model, Problem
from mnobench.fitting.assembly import Assembly
from mnobench.identity.component import Part, code_digest
from mnobench.identity.digests import plain
from mnobench.identity.origin import is_local
from mnobench.isolation import isolated
from mnobench.registry import Registry
from mnobench.scoring.saved_model import SavedModel
from mnobench.storage.models import decode_model, reading_model
from mnobench.suite.configure import configure
from mnobench.suite.local import default_name, with_files
from mnobench.suite.validation import Place

log = logging.getLogger("mnobench")


def restore(architecture: Architecture, problem: Problem, state: dict[str, Tensor]) -> Model:
    # An unusual seed, so that random state missing from the file is not redrawn by luck.
    with isolated(0x9E3779B9):
        return Assembly(architecture, problem).restore(state).eval()


def restore_weights(architecture: Architecture, problem: Problem, weights: bytes) -> Model:
    return restore(architecture, problem, decode_model(weights)[2])


def read_model(
    path: Path,
    registry: Registry | None = None,
    *,
    architecture: Any = None,
    plugins: Sequence[Path] = (),
) -> SavedModel:
    """Loads a model file. The file only names its architecture, and contains no code.

    The code comes from an installed plugin, a file in `plugins`, or a class already defined in this
    process. If `architecture` (a name, class or instance) is given, it overrides the file's name.
    """
    place = Place(str(path))
    with place.blamed(), reading_model("", "a cell's `model_path`"):
        header, problem, state = decode_model(path.read_bytes())
        folds = [decode_model(file) for file in header["folds"]]
        name, settings = str(header["architecture"]), dict(header["settings"])
        bands = {key: Band(**band) for key, band in dict(header.get("bands", {})).items()}
        seen = [(float(a), float(b)) for a, b in dict(header.get("fit", {})).get("alpha_seen", ())]

    files = [Path(file).absolute() for file in plugins]
    registry = with_files(registry or Registry.installed(), files, Place(""))
    if architecture is None:
        architecture = _find_local(name, header, registry, place) if header.get("local") else name

    def configured(stored: dict[str, Any]) -> Part[Architecture]:
        if isinstance(architecture, Architecture):  # it may have settings that no file can hold
            own = plain(architecture)
            stored = {key: value for key, value in stored.items() if own.get(key) != value}
        return configure(registry, "architecture", architecture, stored, place)

    part = configured(settings)
    if header.get("local") and header.get("source") not in (None, part.code):
        log.warning(
            '%s: the code of "%s" or a library has changed since this model was trained, so its '
            "predictions may differ from its record",
            *(path, part.name),
        )
    try:
        model = restore(part.component, problem, state)
        others = [restore(configured(own["settings"]).component, problem, t) for own, _, t in folds]
    except Exception as error:  # plugin code may raise anything on an unchecked file
        raise place.error(f'the weights do not fit the code of "{part.name}": {error}') from error
    return SavedModel(
        model=model,
        problem=problem,
        bands=bands,
        _band_nodes=header["band_nodes"],
        _folds=others,
        _alpha_seen=seen,
        _familiar=header["familiar"],
        _seen=header["seen"],
    )


def _find_local(name: str, header: Mapping[str, Any], registry: Registry, place: Place) -> Any:
    """Finds an architecture from a script or local file. Installed ones of that name are
    ignored."""
    for entry in registry.entries("architecture"):
        if entry.name == name and is_local(getattr(entry.target, "__module__", None)):
            return entry.target
    # A notebook may define a class several times. Prefer the trained version, or else the last.
    defined = [c for c in _subclasses(Architecture) if default_name(c) == name]
    defined = [c for c in defined if is_local(c.__module__)]
    if not defined:
        raise place.error(
            f'its architecture "{name}" came from a script or a local file. Define the class '
            'first, or pass architecture=TheClass or plugins=["the_file.py"] to load_model.'
        )
    same = [c for c in defined if code_digest(c, local=True) == header.get("source")]
    return (same or defined)[-1]


def _subclasses(cls: type[Any]) -> Iterator[type]:
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)

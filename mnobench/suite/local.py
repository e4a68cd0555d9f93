"""Components without a package: Python files that a suite names, and classes given directly."""

import filecmp
import re
import sys
import traceback
from collections.abc import Sequence
from dataclasses import replace
from importlib import invalidate_caches
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from inspect import isabstract
from pathlib import Path
from types import ModuleType

from mnobench.errors import InputError, file_errors
from mnobench.identity.component import BASES, kind_of
from mnobench.identity.origin import is_local
from mnobench.isolation import isolated
from mnobench.registry import KINDS, Entry, Registry
from mnobench.suite.validation import Place

# The modules and search paths that the last plugin files added. They are removed before the next
# files are run, so that edits take effect.
_modules: set[str] = set()
_folders: set[str] = set()


def default_name(cls: type) -> str:
    """`TinyMLPNet` is `tiny-mlp-net`."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", cls.__name__)
    return words.strip("_").replace("_", "-").lower()


def entry_for(registry: Registry, kind: str, cls: type) -> Entry:
    """The registry's entry for a class, or a new local entry that is named after the class."""
    targets = (cls, f"{cls.__module__}:{cls.__qualname__}")
    known = (entry for entry in registry.entries(kind) if entry.target in targets)
    entry = Entry(kind=kind, name=default_name(cls), package="local", local=True)
    return replace(next(known, entry), target=cls)


def with_files(registry: Registry, files: Sequence[Path], place: Place) -> Registry:
    """Run some Python files, and return `registry` extended with their components."""
    if not files:
        return registry
    _forget()
    before, writing = set(sys.modules), sys.dont_write_bytecode
    # Cached bytecode would hide an edit of the same length made within the same second.
    sys.dont_write_bytecode = True
    entries: list[Entry] = []
    hooked = Registry()
    try:
        for file, i in {file: i for i, file in enumerate(files)}.items():
            with (place / i if place.key else place).blamed(), isolated():
                if not _is_installed(file, registry):
                    entries += _offers(_run(file, before), file, hooked)
    finally:
        sys.dont_write_bytecode = writing
        _modules.update(name for name in set(sys.modules) - before if _is_beside(name, files))
    return registry.extended(entries, hooked.followers)


def _is_installed(file: Path, registry: Registry) -> bool:
    """Whether the file is the hook module of an installed plugin, or a copy of that module."""
    names = {entry.module for kind in KINDS for entry in registry.entries(kind) if entry.version}
    modules = [module for name, module in sys.modules.items() if name.partition(".")[0] in names]
    hooked = [m.__file__ for m in modules if m.__file__ and hasattr(m, "mnobench_components")]
    return file.is_file() and any(filecmp.cmp(file, other, shallow=False) for other in hooked)


def _is_beside(name: str, files: Sequence[Path]) -> bool:
    source = Path(getattr(sys.modules[name], "__dict__", {}).get("__file__") or "")
    return any(source.is_relative_to(file.parent) for file in files) and is_local(name)


def _forget() -> None:
    for name in _modules:
        sys.modules.pop(name, None)
    sys.path[:] = [folder for folder in sys.path if folder not in _folders]
    _modules.clear()
    _folders.clear()
    invalidate_caches()


def _run(file: Path, imported_before: set[str]) -> ModuleType:
    if file.suffix != ".py":
        raise InputError(f"{file}: expected a .py file. Installed plugins need no mention.")
    with file_errors(file):
        source = file.read_bytes()
    if str(file.parent) not in sys.path:  # last, so that its neighbours hide no package
        sys.path.append(str(file.parent))
        _folders.add(str(file.parent))

    name = file.stem
    if name not in imported_before and getattr(sys.modules.get(name), "__file__", "") == str(file):
        return sys.modules[name]  # an earlier file imported it
    while name in sys.modules or "." in name or ((s := find_spec(name)) and s.origin != str(file)):
        name = f"_{name.replace('.', '_')}"
    spec = spec_from_file_location(name, file)
    assert spec is not None
    sys.modules[name] = module = module_from_spec(spec)
    try:
        exec(compile(source, file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f"line {frame.lineno}: " for frame in frames if frame.filename == str(file)]
        raise InputError(f"{file}: {''.join(lines[-1:])}{type(error).__name__}: {error}") from error
    return module


def _offers(module: ModuleType, file: Path, hooked: Registry) -> list[Entry]:
    """The components that a file's hooks announce or, failing that, the classes it defines."""
    before = hooked.offered_by(file.name)  # by a file of the same name in another folder
    try:
        hooked.add(module, package=file.name)
    except Exception as error:
        raise InputError(f"{file}: {type(error).__name__}: {error}") from error
    entries = [
        replace(entry, target=entry.load(), local=True)
        for entry in hooked.offered_by(file.name)
        if entry not in before
    ]
    if not any(entry.target for entry in entries):
        classes = [c for c in vars(module).values() if isinstance(c, type) and kind_of(c)]
        own = [c for c in classes if c.__module__ == module.__name__ and c.__name__[0] != "_"]
        # Keep an abstract class, so that an error can say what it lacks, unless it is a base class.
        entries += [
            Entry(
                kind=kind,
                name=default_name(cls),
                package=file.name,
                target=cls,
                summary=_summary(cls),
                local=True,
            )
            for cls in own
            if (kind := kind_of(cls)) and not (isabstract(cls) and cls.__subclasses__())
        ]
    if not entries and not hasattr(module, "mnobench_progress"):
        bases = ", ".join(base.__name__ for base in BASES.values())
        raise InputError(f"{file}: it defines no subclass of {bases}")
    return entries


def _summary(cls: type) -> str:
    """The first line of a class's docstring, unless that is a dataclass's generated signature."""
    line = (cls.__doc__ or "").strip().partition("\n")[0]
    return "" if line.startswith(f"{cls.__name__}(") else line

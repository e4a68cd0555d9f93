"""Writes a new plugin package from the templates beside this file."""

import json
import keyword
import re
import shlex
import shutil
from collections.abc import Sequence
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from jinja2 import Environment, PackageLoader, StrictUndefined

from mnobench.errors import InputError
from mnobench.registry import Registry, suggest

DEFAULT_KINDS = ("family", "architecture", "bound", "card")
KINDS = (*DEFAULT_KINDS, "metric", "loss", "optimizer", "reader")


def write_plugin(name: str, parent: Path, kinds: Sequence[str] = ()) -> str:
    """Create the package in `parent / name`. Returns a message with the next commands to run."""
    chosen = _kinds(kinds)
    module = _module(name)
    stem = module.replace("_", "-")
    names = {kind: f"{stem}-{kind}" for kind in ("bound", "loss", "optimizer", "reader")}
    names |= dict.fromkeys(("family", "dataset", "suite"), stem)
    names |= {"architecture": f"{stem}-net", "metric": f"{module}_error"}
    registry = Registry.installed()
    for kind, component in names.items():
        if registry.has(kind, component):
            raise InputError(f'a {kind} named "{component}" is installed. Choose another name.')

    paths = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "gitignore": ".gitignore",
        "ci.yml": ".github/workflows/ci.yml",
        "test_plugin.py": "tests/test_plugin.py",
        "init.py": f"{module}/__init__.py",
        "suite.yaml": f"{module}/suites/{stem}.yaml",
    }
    paths |= {f"{kind}.py": f"{module}/{kind}.py" for kind in chosen if kind != "card"}
    if "card" in chosen:
        paths["card.yaml"] = f"{module}/cards/{stem}.yaml"
    folder, check = parent / name, f"mnobench plugin check {name}"
    if "reader" in chosen:
        paths["example.json"] = "tests/example.json"
        check += f" --file {shlex.quote(str(folder / 'tests/example.json'))}"
    templates = Environment(
        loader=PackageLoader(__name__),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        variable_start_string="[[",  # GitHub's expressions use the usual braces
        variable_end_string="]]",
    )
    values = {"name": name, "module": module, "names": names, "kinds": chosen, "origin": _origin()}
    files = {path: templates.get_template(f"{t}.jinja").render(values) for t, path in paths.items()}
    _create(folder, files)
    steps = [
        f"pip install -e {shlex.quote(str(folder) if folder.is_absolute() else f'./{folder}')}",
        check,
        f"mnobench run {stem}",
    ]
    lines = [f"Wrote {folder}:", *(f"  {path}" for path in sorted(files)), "", "Next:"]
    return "\n".join([*lines, *(f"  {step}" for step in steps)]) + "\n"


def _origin() -> str:
    """The URL of the repository that pip installed mnobench from, without credentials, or ""."""
    found = json.loads(distribution("mnobench").read_text("direct_url.json") or "{}")
    url, version = urlsplit(found.get("url", "")), found.get("vcs_info")
    if not version or url.scheme != "https":
        return ""
    address = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
    return f"{version['vcs']}+{address}@{version['commit_id']}"


def _kinds(words: Sequence[str]) -> list[str]:
    given = [word.strip().lower() for text in words for word in text.split(",")]
    given = [{"model": "architecture", "dataset": "card"}.get(word, word) for word in given]
    for word in given:
        if word not in KINDS:
            hint = suggest(word, KINDS) or f" Expected one of: {', '.join(KINDS)}."
            raise InputError(f'--kind: there is no kind "{word}".{hint}')
    return [kind for kind in KINDS if kind in (given or DEFAULT_KINDS)]


def _module(name: str) -> str:
    if len(name) > 40 or not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise InputError(
            f"{name!r} cannot name a package: expected up to 40 letters and digits, joined by - "
            "or _ and starting with a letter. Use --dir to choose its parent folder."
        )
    module = name.lower().replace("-", "_")
    # find_spec also finds a plain folder of that name, but gives it no origin.
    taken = (spec := find_spec(module)) is not None and spec.origin is not None
    if taken or keyword.iskeyword(module) or module == "tests":
        raise InputError(f'Python already has a use for "{module}". Choose another name.')
    return module


def _create(folder: Path, files: dict[str, str]) -> None:
    """Create `folder` with all its files. On any failure, leave nothing behind."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        folder.mkdir()
    except OSError as error:
        exists = isinstance(error, FileExistsError) and error.filename == str(folder)
        problem = "it exists, and is left as it is. Choose another name or --dir."
        raise InputError(f"{folder}: {problem if exists else error.strerror}") from None
    try:
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise

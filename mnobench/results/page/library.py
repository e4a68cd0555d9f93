"""Bundles Vega and Vega-Lite into one script, which the page embeds to work offline."""

import hashlib
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import vl_convert
from platformdirs import user_cache_path

from mnobench.atomic import write_atomically


@cache
def chart_library() -> str:
    """The bundled script. Bundling takes seconds, so the result is cached.

    The cache is in this package's `__pycache__` or, if that is read-only, in the user's cache
    folder. mnobench's own cache is not used, because others may be able to write to it, and every
    page runs this script.
    """
    name = f"vega-{version('vl-convert-python')}.js"
    files = [
        Path(__file__).with_name("__pycache__") / name,
        user_cache_path("mnobench-page") / name,
    ]
    for file in files:
        with suppress(OSError, ValueError):
            checksum, _, script = file.read_text("ascii").partition("\n")
            if checksum == _checksum(script):
                return script
    script = _in_ascii(vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;"))
    for file in files:
        with suppress(OSError):
            write_atomically({file: f"{_checksum(script)}\n{script}".encode()})
            break
    return script


def _checksum(script: str) -> str:
    return hashlib.sha256(script.encode()).hexdigest()


def _in_ascii(script: str) -> str:
    """Escape non-ASCII characters for JavaScript, which does not decode HTML's `&#...;`."""
    escaped = (c if c.isascii() else f"\\u{{{ord(c):x}}}" for c in script.replace("\r", ""))
    return "".join(escaped).replace("</script", "<\\/script")

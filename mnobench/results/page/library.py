"""Vega and Vega-Lite as one script, which a page holds so that it works offline."""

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
    """Bundling takes seconds, so the result is kept as Python keeps what it compiles.

    That is beside this module or, where it cannot be written, among the user's own caches. It is
    never in mnobench's cache, which others may share, since every page runs this script.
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
    """A script does not read HTML's character references, so it needs escapes of its own."""
    escaped = (c if c.isascii() else f"\\u{{{ord(c):x}}}" for c in script.replace("\r", ""))
    return "".join(escaped).replace("</script", "<\\/script")

"""Keeps what families remember about their files in the cache."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from mnobench.api import Family, Named, Reader, memo
from mnobench.identity.cache import Cache, current_cache
from mnobench.identity.code import harness_digest
from mnobench.identity.component import code_digest, members_of
from mnobench.identity.contents import file_digest, stamp_of
from mnobench.identity.digests import digest
from mnobench.identity.origin import is_local
from mnobench.identity.reads import noting_reads


@contextmanager
def remembering(store: Cache) -> Iterator[None]:
    def key(family: Family, name: str) -> str:
        kind = type(family)
        code = harness_digest("mnobench.api"), code_digest(kind, local=is_local(kind.__module__))
        files = [(str(path), file_digest(path.absolute(), store)) for path in family.files()]
        readers = [part.key for part in members_of(family)]
        return digest(code, kind.__qualname__, family, readers, files, name)

    def fetch(family: Family, name: str, compute: Callable[[], bytes]) -> bytes:
        if any(part.foreign for part in members_of(family)):  # it may read files that no key has
            return compute()
        if (content := store.get("surveys", before := key(family, name))) is None:
            content = compute()
            if key(family, name) == before:
                store.put("surveys", before, content)
        return content

    token = memo.store.set(fetch)
    try:
        yield
    finally:
        memo.store.reset(token)


def parsed_once(
    reader: Named[Reader],
    files: Sequence[Path],
    what: object,
    write: Callable[[BinaryIO], None],
    module: str,
) -> Callable[[], Path]:
    stamps = [(str(path.absolute()), stamp_of(path)) for path in files]
    key = digest(harness_digest(module), reader.part.key, stamps, what)
    # A user's reader may read files that no key has.
    homes = [] if reader.part.foreign else [current_cache()]
    key = key if homes else digest(key, uuid.uuid4().hex)

    @noting_reads(None)
    def fetched() -> Path:
        for home in homes:
            with suppress(OSError), home.fetch_file("parsed", key, write):  # it may be read-only
                return home.path("parsed", key)
        with (home := Cache(Path(_scratch().name))).fetch_file("parsed", key, write):
            return home.path("parsed", key)

    return partial(_unless_removed, fetched(), fetched)


def _unless_removed(path: Path, anew: Callable[[], Path]) -> Path:
    return path if path.exists() else anew()


@cache
def _scratch() -> "TemporaryDirectory[str]":
    return TemporaryDirectory()

"""Keeps what families remember about their files in the cache."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mnobench.api import Family, memo
from mnobench.identity.cache import Cache
from mnobench.identity.code import harness_digest
from mnobench.identity.component import code_digest, members_of
from mnobench.identity.contents import file_digest
from mnobench.identity.digests import digest
from mnobench.identity.origin import is_local


@contextmanager
def remembering(cache: Cache) -> Iterator[None]:
    def key(family: Family, name: str) -> str:
        kind = type(family)
        code = harness_digest("mnobench.api"), code_digest(kind, local=is_local(kind.__module__))
        files = [(str(path), file_digest(path.absolute(), cache)) for path in family.files()]
        readers = [part.key for part in members_of(family)]
        return digest(code, kind.__qualname__, family, readers, files, name)

    def fetch(family: Family, name: str, compute: Callable[[], bytes]) -> bytes:
        if any(part.foreign for part in members_of(family)):  # it may read files that no key has
            return compute()
        if (content := cache.get("surveys", before := key(family, name))) is None:
            content = compute()
            if key(family, name) == before:
                cache.put("surveys", before, content)
        return content

    token = memo.store.set(fetch)
    try:
        yield
    finally:
        memo.store.reset(token)

"""The settings `url`, `sha256` and `md5`, and the downloads that they describe."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

from platformdirs import user_data_path
from pydantic import BeforeValidator

ONLY = "*"
"""The name under which a setting holds a value that was given without a file's name."""
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


def _digest(algorithm: str, length: int, value: object) -> str:
    digits = str(value).strip().lower().removeprefix(f"{algorithm}:")
    if not re.fullmatch(f"[0-9a-f]{{{length}}}", digits):
        raise ValueError(f"expected the {length} hexadecimal digits that `{algorithm}sum` prints")
    return digits


def _address(value: object) -> str:
    parts = urlsplit(text := str(value).strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or not text.isprintable():
        raise ValueError("expected an address that starts with https:// or http://")
    return text


def _by_name(value: Any) -> Any:
    return value if value is None or isinstance(value, Mapping) else {ONLY: value}


Sha256 = Annotated[str, BeforeValidator(partial(_digest, "sha256", 64))]
Md5 = Annotated[str, BeforeValidator(partial(_digest, "md5", 32))]
Address = Annotated[str, BeforeValidator(_address)]
ByName = BeforeValidator(_by_name)


def data_folder() -> Path:
    folder = os.environ.get("MNOBENCH_DATA") or user_data_path("mnobench")
    return Path(folder).expanduser().absolute()


def is_archive(name: str) -> bool:
    return name.lower().endswith(_ARCHIVES)


def name_in(url: str) -> str:
    """The last part of an address's path. It is no safe name for a file until `Origin` says so."""
    return unquote(urlsplit(url).path.rpartition("/")[2])


@dataclass(frozen=True)
class Origin:
    """The address of one file, or of an archive of files."""

    name: str
    url: str
    checksum: str | None
    """As `ALGORITHM:DIGITS`. Without one, nothing is downloaded."""

    def __post_init__(self) -> None:
        if not (re.fullmatch(r"[^./\\:*?][^/\\:*?]{0,199}", self.name) and self.name.isprintable()):
            raise ValueError(
                f"url: expected a file's name, without a folder or a pattern, got {self.name!r}"
            )

    @property
    def unpacked(self) -> Path | None:
        """The folder for an archive's files. Archives that share a name get different folders."""
        if not (self.checksum and is_archive(self.name)):
            return None
        return data_folder() / f"{self.name}-{self.checksum.partition(':')[2][:12]}"


def origins_of(
    urls: Mapping[str, str], checksums: Mapping[str, str], names: list[str]
) -> list[Origin]:
    """The origins of the files with these names. The first of them is the card's `path`."""
    found = []
    for key, url in urls.items():
        if key != ONLY:
            own = [key]
        elif is_archive(name_in(url)):
            own = [name_in(url)]
        else:  # without a checksum, it may be a page that offers them all
            own = names[:1] if checksums else names
        for name in own:
            unnamed = checksums.get(ONLY) if len(urls) == 1 else None
            found.append(Origin(name, url, checksums.get(name, unnamed)))
            if not (name in names or is_archive(name)):
                raise ValueError(
                    f'url: "{name}" is no archive, and none of the files {", ".join(names[:6])}'
                )
    return found

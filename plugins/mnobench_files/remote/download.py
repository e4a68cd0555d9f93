"""Downloads a file or an archive into the data folder. It appears there whole, or not at all."""

import lzma
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

import pooch
from rich.console import Console
from rich.filesize import decimal
from rich.progress import DownloadColumn, Progress

from mnobench import InputError
from mnobench_files.remote.origins import Origin, data_folder

_CHUNK = 2**20
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


def fetch(origin: Origin) -> None:
    """Never replaces a file. An archive that it downloads is kept only in its unpacked form."""
    folder = data_folder()
    target = origin.unpacked or folder / origin.name
    if target.exists():  # another card has the same origin
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder, prefix=".download-") as drafts:
            draft = _unpack(origin, Path(drafts)) if origin.unpacked else _get(origin, Path(drafts))
            if not target.exists():  # another process may have been quicker
                draft.rename(target)
    except OSError as error:
        raise InputError(f"{target}: {error.strerror or error}") from None


def _get(origin: Origin, drafts: Path) -> Path:
    print(f"Downloading {origin.name} from {origin.url}", file=sys.stderr, flush=True)
    (folder := drafts / "download").mkdir()
    log = pooch.get_logger()
    quiet, log.disabled = log.disabled, True  # it would name the draft as the destination
    try:
        with _Meter(origin.name) as meter:
            downloader = pooch.HTTPDownloader(progressbar=meter, chunk_size=_CHUNK)
            pooch.retrieve(origin.url, origin.checksum, origin.name, folder, downloader=downloader)
    except (OSError, ValueError) as error:  # the errors of requests are among the first
        reason = str(error).partition(" Deleted download")[0].rstrip(".")
        raise InputError(
            f"{origin.url}: the download failed, and nothing of it is kept: {reason}. Try again, "
            f"or get {origin.name} elsewhere and put it in {data_folder()}"
        ) from None
    finally:
        log.disabled = quiet
    # pooch leaves it readable by its owner alone. The new folder shows what the umask allows.
    (folder / origin.name).chmod(folder.stat().st_mode & 0o666)
    return folder / origin.name


class _Meter:
    """Progress as pooch reports it: a bar on a terminal, and else a line for each tenth."""

    def __init__(self, name: str) -> None:
        self.total, self._done, self._name = 0, 0, name
        self._bar = Progress(
            *Progress.get_default_columns()[1:],
            DownloadColumn(),
            console=Console(stderr=True),
            transient=True,
            disable=not sys.stderr.isatty(),
        )
        self._task = self._bar.add_task("", total=None)

    def __enter__(self) -> "_Meter":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def update(self, count: int) -> None:
        before, self._done = self._done, min(self._done + count, self.total or sys.maxsize)
        self._bar.update(self._task, completed=self._done, total=self.total or None)
        step = self.total / 10 or 256 * _CHUNK
        if self._bar.disable and self._done // step > before // step:
            of = f" of {decimal(self.total)}" * bool(self.total)
            print(f"{self._name}: {decimal(self._done)}{of}", file=sys.stderr, flush=True)

    def reset(self) -> None:
        """pooch calls this and `close` at the end, to redraw a bar that stays."""

    close = reset


def _unpack(origin: Origin, drafts: Path) -> Path:
    """pooch's own `Untar` follows links and `..` before Python 3.12, so it is not used."""
    assert origin.checksum is not None
    archive, folder = data_folder() / origin.name, drafts / "unpacked"
    algorithm, _, expected = origin.checksum.partition(":")
    if not archive.exists():
        archive = _get(origin, drafts)
    elif (found := pooch.file_hash(str(archive), algorithm)) != expected:
        raise InputError(
            f"{archive}: {algorithm}: expected {expected}, but the file has {found}. Move it "
            "away, and the right one is downloaded"
        )
    print(f"Unpacking {origin.name}", file=sys.stderr, flush=True)
    folder.mkdir()
    try:
        if origin.name.lower().endswith(".zip"):
            with zipfile.ZipFile(archive) as zipped:  # it writes a link as a plain file
                _refuse_escapes(origin, ((name, True) for name in zipped.namelist()))
                zipped.extractall(folder)
        else:
            with tarfile.open(archive) as tar:
                _refuse_escapes(origin, ((m.name, m.isfile() or m.isdir()) for m in tar))
                tar.extraction_filter = getattr(tarfile, "data_filter", None)  # from 3.11.4 on
                tar.extractall(folder)
    except _DAMAGE as error:
        reason = str(error).partition("\n")[0].rstrip(":")
        raise InputError(f"{origin.name}: the archive cannot be unpacked: {reason}") from None
    return folder


def _refuse_escapes(origin: Origin, members: Iterable[tuple[str, bool]]) -> None:
    """Each member comes with whether it is a plain file or folder."""
    for name, plain in members:
        path = PureWindowsPath(name)  # this kind knows both separators, and drives
        if not plain or path.anchor or ".." in path.parts:
            raise InputError(
                f"{origin.name}: nothing is unpacked, since {name!r} is a link or lies outside "
                "the archive's folder"
            )

"""The readers of mesh files.

Fields on the nodes are under their names, and those on the cells under `cells/`. `cells` itself has
the corners of the tetrahedra or, without any, of the faces as triangles.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from mnobench import InputError
from mnobench_files.readers.containers import Array, Arrays, ShippedReader
from mnobench_files.readers.errors import printable, read_errors, require
from mnobench_files.readers.meshes import child, with_gmsh, with_meshio, with_vtk
from mnobench_files.readers.meshes.parsed import Keys, Parsed, UnsupportedError
from mnobench_files.readers.meshes.parts import parts_of

_SMALL = 4096  # values; such an array is kept even if the card does not name it


class MeshReader(ShippedReader):
    """`read` gives the last time step. `attrs/times` then lists all, if there are several."""

    parses = True
    library: ClassVar[Callable[[Path, str, int, Keys], Parsed]]
    needs: ClassVar[dict[str, str]] = {}
    """The package that it needs, by the name of its extra."""

    def other_files(self, path: Path) -> list[Path]:
        with read_errors(path):
            return parts_of(path)

    def _read(self, path: Path) -> Arrays:
        return self.step(path, -1, None)

    def step(self, path: Path, number: int, keys: Keys) -> Arrays:
        """One time step. If it has all `keys`, it may lack other large arrays."""
        for extra, package in self.needs.items():
            require(package, extra, path)
        with read_errors(path, varied=True):
            try:
                parsed = child.call(
                    type(self).library, path.absolute(), self._ending(path), number, keys
                )
            except UnsupportedError as reason:
                raise InputError(f"{path}: {printable(str(reason))}") from None
            except child.CrashError:
                raise InputError(
                    f"{path}: its library crashed on it. Check that it is complete"
                ) from None
        if keys is not None and not {*keys} <= {*parsed.arrays, *parsed.faults}:
            return self.step(path, number, None)  # an error will list what there is
        return {
            key: Array.of(v, channels=parsed.channels.get(key, ()), grid=parsed.grids.get(key))
            for key, v in parsed.arrays.items()
            if keys is None or key in keys or key.endswith("points") or v.size <= _SMALL
        } | {key: Array.unusable(fault) for key, fault in parsed.faults.items()}

    def _ending(self, path: Path) -> str:
        """The ending by which the library knows this file's format."""
        return self.endings[0]


class _WithVtk(MeshReader):
    library, needs = with_vtk.read, {"vtk": "pyvista"}


class Vtk(_WithVtk):
    """VTK's own formats. Pieces and blocks are joined."""

    endings = (
        *(".vtk", ".vtu", ".vtp", ".vti", ".vtr", ".vts", ".vtkhdf"),
        *(".pvtu", ".pvti", ".pvtr", ".vtm", ".pvd", ".series"),
    )

    def _ending(self, path: Path) -> str:
        if (ending := path.suffix.lower()) not in self.endings:
            raise InputError(f"{path}: expected a name that ends in {', '.join(self.endings)}")
        return ending


class Xdmf(_WithVtk):
    """XDMF, with its values in the XML or in HDF5 files."""

    endings = (".xdmf", ".xmf")


class Exodus(_WithVtk):
    """The element blocks of an Exodus II file, without displacing the nodes."""

    endings = (".e", ".exo", ".ex2")


class Cgns(_WithVtk):
    """The zones of a CGNS file."""

    endings = (".cgns",)


class OpenFoam(_WithVtk):
    """The internal mesh of the OpenFOAM case that has this file, which may be empty."""

    endings = (".foam",)


class Tecplot(_WithVtk):
    """The zones of a Tecplot file in ASCII."""

    endings = (".dat", ".tec")

    def recognises(self, path: Path) -> bool:
        return is_tecplot(path)


def is_tecplot(path: Path) -> bool:
    with read_errors(path), path.open("rb") as file:
        return bool(re.search(rb"(?im)^\s*VARIABLES\s*=", file.read(4096)))


class Gmsh(MeshReader):
    """Nodes and cells are in the order of their tags. `cells/` has the highest dimension's."""

    endings = (".msh",)
    library, needs = with_gmsh.read, {"gmsh": "gmsh"}


class Ply(MeshReader):
    """A surface in PLY, with the properties of its vertices and faces."""

    endings = (".ply",)
    library = with_meshio.read

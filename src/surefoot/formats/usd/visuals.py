"""Read what is drawn, and MuJoCo's sites. A fault in a visual is reported, and is no error."""

from contextlib import suppress
from typing import Any

import numpy as np

from surefoot.checks import Floats
from surefoot.errors import FileError
from surefoot.formats.meshes.visual_files import as_asset
from surefoot.formats.usd.geometry import GEOMETRIES, Geometries, Solid
from surefoot.formats.usd.links import Links
from surefoot.formats.usd.prim import Prim
from surefoot.formats.usd.reading import Reading
from surefoot.geometry.meshes import Mesh
from surefoot.model.types import SITE_TYPES
from surefoot.model.visuals import Asset, Visual

MAX_VISUALS = 20_000
_SITES = {"MjcSiteAPI", "NewtonSiteAPI"}


def colour_of(prim: Prim) -> Floats | None:
    """Red, green, blue and opacity: its material's, or else the mean of its display colours."""
    with suppress(FileError, ValueError):
        colours = prim.material_colour
        colours = prim.array("primvars:displayColor") if colours is None else colours
        opacities = prim.array("primvars:displayOpacity", [1])
        if colours.size and opacities.size:
            rgba = np.r_[colours.reshape(-1, 3).mean(axis=0), opacities.mean()]
            return np.asarray(rgba.clip(0, 1)) if np.isfinite(rgba).all() else None
    return None


def _is_drawn(prim: Prim) -> bool:
    """A plane is drawn as the collision shape that it is."""
    if prim.type not in GEOMETRIES or prim.type == "Plane" or _SITES & {*prim.schemas}:
        return False
    purposes = (str(x.values["purpose"]) for x in prim.lineage() if "purpose" in x.values)
    is_hidden = any(str(x.values.get("visibility")) == "invisible" for x in prim.lineage())
    return not is_hidden and next(purposes, "default") in ("default", "render")


def add_visuals(reading: Reading, links: Links, geometries: Geometries) -> None:
    drawn, assets = list(filter(_is_drawn, reading.prims.values())), _Assets()
    for prim in drawn[MAX_VISUALS : MAX_VISUALS + 1]:
        reading.note("ignored", prim, f"is not drawn, nor any other past {MAX_VISUALS:,} visuals")
    for prim in drawn[:MAX_VISUALS]:
        link, colour = links.owner(prim), colour_of(prim)
        try:
            solid = geometries.read(prim, link.pose)
        except FileError as error:
            reading.note("ignored", prim, f"is not drawn: {error}")
            continue
        size, file = np.r_[solid.size, np.zeros(3)][:3], None
        if solid.mesh:
            size, file = assets.of(solid, solid.mesh)
        visual = Visual(
            link.name,
            solid.kind,
            tuple(size.tolist()),
            tuple(solid.pose.position.tolist()),
            tuple(solid.pose.rotation.tolist()),
            colour=None if colour is None else tuple(colour.tolist()),
            mesh=f"{reading.stage.path.absolute()}{prim.path}" if file else "",
            assets=(("mesh.ply", file),) if file else (),
        )
        reading.parts.visuals.append(visual)


class _Assets:
    """A model holds a visual mesh as a file, so each becomes a PLY. Instances share it."""

    def __init__(self) -> None:
        self._files: dict[int, tuple[Mesh, Asset]] = {}

    def of(self, solid: Solid, mesh: Mesh) -> tuple[Floats, Asset]:
        """Return a mesh's scale and its file."""
        scale = solid.matrix.diagonal()
        if np.abs(solid.matrix - np.diag(scale)).max() > 1e-5 * np.abs(scale).max():  # sheared
            triangles = mesh.triangles[:, :: -1 if scale.prod() < 0 else 1]
            return np.ones(3), as_asset(Mesh(mesh.vertices @ solid.matrix.T, triangles))
        if id(mesh) not in self._files:
            self._files[id(mesh)] = mesh, as_asset(mesh)
        return scale, self._files[id(mesh)][1]


def add_sites(reading: Reading, links: Links, geometries: Geometries) -> dict[Prim, str]:
    """Add the sites, and return each prim's name."""
    prims = [prim for prim in reading.of_type(*GEOMETRIES) if _SITES & {*prim.schemas}]
    for prim, name in (names := reading.names("site", prims)).items():
        solid = geometries.read(prim, (link := links.owner(prim)).pose)
        options: dict[str, Any] = {"position": solid.pose.position, "rotation": solid.pose.rotation}
        if solid.kind in SITE_TYPES:
            options |= {"type": solid.kind, "size": solid.size}
        with prim.in_errors():
            reading.builder.add_site(name, link.name, **options)
    return names

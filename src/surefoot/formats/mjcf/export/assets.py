"""Write meshes and height fields: into the file while they are small, and else beside it."""

import io
from typing import Any

import numpy as np

from surefoot.checks import Floats
from surefoot.files import MESH_STAMP
from surefoot.formats.mjcf.export.document import LEAST_SIZE, Document
from surefoot.geometry.meshes import Mesh

_FIELD_BASE = 1.0  # m of solid under a height field's lowest point


def add_mesh(document: Document, name: str, mesh: Mesh, **attributes: Any) -> str:
    if document.fits_inline(mesh.vertices.size + mesh.triangles.size):
        attributes |= {"vertex": mesh.vertices, "face": mesh.triangles}
    else:
        attributes["file"] = obj_file(document, mesh, "%.17g")
    return add_asset(document, "mesh", name, **attributes)


def obj_file(document: Document, mesh: Mesh, number: str) -> str:
    text = io.StringIO(newline="\n")
    text.write(f"{MESH_STAMP}\n")
    for line, rows in (
        (f"v {number} {number} {number}\n", mesh.vertices),
        ("f %d %d %d\n", mesh.triangles + 1),
    ):
        text.write(line * len(rows) % tuple(rows.ravel().tolist()))
    return document.new_file(text.getvalue().encode(), ".obj")


def add_asset(document: Document, tag: str, name: str, **attributes: Any) -> str:
    name = f"{name}_{len(document.element('asset'))}"
    document.add("asset", tag, name=name, **attributes)
    return name


def add_field(document: Document, size: Floats, heights: Floats) -> str:
    """MuJoCo's rows run along x, and its heights from 0 to 1. It splits cells as we do."""
    span = max(np.ptp(heights), LEAST_SIZE)
    rows = ((heights - heights.min()) / span).T
    if document.fits_inline(rows.size):
        data = {"nrow": len(rows), "ncol": rows.shape[1], "elevation": rows[::-1]}
    else:
        content = np.array(rows.shape, "<i4").tobytes() + rows.astype("<f4").tobytes()
        data = {"file": document.new_file(content, ".bin")}
    return add_asset(document, "hfield", "field", size=[*size[:2], span, _FIELD_BASE], **data)

"""The rows of the tables of cables, cloth and solids."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefoot.checks import Floats
from surefoot.errors import ModelError
from surefoot.model.builder.deformable import cables
from surefoot.model.builder.parts import Parts
from surefoot.model.builder.row import Part
from surefoot.model.report import ReportEntry


@dataclass(frozen=True)
class Vertex(Part):
    deformable: str
    body: str
    point: Floats
    rest: Floats

    @classmethod
    def column(cls, name: str, parts: Sequence["Vertex"]) -> list[Any]:
        return [x.point for x in parts] if name == "offset" else super().column(name, parts)


@dataclass(frozen=True)
class Segment(Part):
    deformable: str
    body: str


def deformable_rows(parts: Parts) -> dict[str | None, Sequence[Any]]:
    """The parts that fill the tables, by the size that counts their rows, such as "nvertex"."""
    every = list(parts.deformables.values())
    if parts.variants and (parts.soil or any(x.type != "cable" for x in every)):
        raise ModelError("a model with cloth, a solid or soil cannot have variants")
    return {
        "ndeformable": every,
        "nvertex": [
            Vertex(x.name, *row)
            for x in every
            for row in zip(x.bodies, x.offsets, x.rest, strict=True)
        ],
        "nsegment": [Segment(x.name, body) for x in every for body in x.segments],
        "njunction": [each for x in every if x.type == "cable" for each in cables.junctions(x)],
    }


def element_tables(parts: Parts) -> dict[str, Any]:
    rows, first = {n: [np.zeros((0, n), np.int64)] for n in (2, 3, 4)}, 0
    for each in parts.deformables.values():
        rows[each.elements.shape[1]].append(first + each.elements)
        first += len(each.rest)
    return {
        "triangle_vertices": np.concatenate(rows[3]),
        "tetrahedron_vertices": np.concatenate(rows[4]),
    }


def omissions(parts: Parts) -> list[ReportEntry]:
    """Report the contact features in use that cloth, solids and soil do not have."""
    if not parts.soil and all(x.type == "cable" for x in parts.deformables.values()):
        return []
    usual = {"adhesion": 0, "anisotropy": 1, "restitution": 0}
    used = {n for n, x in usual.items() for shape in parts.shapes if shape.extra.get(n, x) != x}
    used |= {"adhesion" for each in parts.actuators.values() if each.body}
    meshes = [x for x in parts.deformables.values() if parts.soil and x.type != "cable"]
    no_effect, rigid = "it does not act on cloth, solids or soil", "the soil is rigid to it"
    ignored = [ReportEntry("ignored", x, no_effect) for x in sorted(used)]
    return ignored + [ReportEntry("assumed", f"{x.type} {x.name!r}", rigid) for x in meshes]

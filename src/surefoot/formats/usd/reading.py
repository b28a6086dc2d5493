"""What the stages of the USD reader share: the builder, units, frames, names and the report."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from surefoot.checks import Floats
from surefoot.errors import FileError
from surefoot.formats.messages import refuse_losses
from surefoot.formats.options import Options
from surefoot.formats.usd.prim import VAST, Prim
from surefoot.formats.usd.stage import Stage
from surefoot.geometry.pose import Pose, from_matrix
from surefoot.model.builder.parts import WORLD, unused
from surefoot.model.builder.scene import SceneBuilder
from surefoot.model.report import Action

# From the stage's axes to ours: a quarter turn about x takes y up.
_TO_Z_UP = {"Z": np.eye(3), "Y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])}


class Reading:
    def __init__(self, stage: Stage, options: Options) -> None:
        self.stage, self.options, self.prims = stage, options, stage.prims
        name = stage.metadata.get("defaultPrim") or stage.path.stem
        self.builder = SceneBuilder(name, self_collision=True)
        self.parts = self.builder.parts
        self.losses: list[tuple[Prim, str]] = []
        self.metre = self._unit("metersPerUnit", 0.01)  # for a unit of length
        self.kilogram = self._unit("kilogramsPerUnit", 1.0)
        self.up_axis = stage.metadata.get("upAxis", "Y")
        if self.up_axis not in _TO_Z_UP:
            raise FileError(f'{stage.path}: upAxis must be "Y" or "Z", not {self.up_axis!r}')
        self.to_z_up = _TO_Z_UP[self.up_axis]
        self.origin = Pose(rotation=from_matrix(self.to_z_up))  # the stage's frame in our world
        for key, default in (("metersPerUnit", "centimetres"), ("upAxis", "y up")):
            if key not in stage.metadata:
                message = f"has no {key}, so USD's default: {default}"
                self.parts.note("assumed", "the stage", message)
        self.pose = cache(self._pose)
        self._taken: dict[str, set[str]] = defaultdict(set, body={WORLD})

    def _unit(self, name: str, default: float) -> float:
        # Some tools round it to float32 first.
        value = float(f"{self.stage.metadata.get(name, default):.7g}")
        if not 1 / VAST <= value <= VAST:
            raise FileError(f"{self.stage.path}: {name} must be positive and finite, not {value:g}")
        return value

    def of_type(self, *types: str) -> list[Prim]:
        return [prim for prim in self.prims.values() if prim.type in types]

    def with_schema(self, schema: str) -> list[Prim]:
        return [prim for prim in self.prims.values() if schema in prim.schemas]

    def referred(self, prim: Prim, name: str) -> list[Prim]:
        for path in (paths := prim.targets(name)):
            if path not in self.prims:
                raise prim.error(f"{name} names {path}, but there is no such active prim")
        return [self.prims[path] for path in paths]

    def affine(self, prim: Prim) -> tuple[Floats, Floats]:
        """The matrix and the offset from a prim's own space, in its units, to the world in m."""
        if not (np.abs(prim.matrix) <= VAST).all():
            raise prim.error(f"its transform must be finite, and within ±{VAST:g}")
        both = self.metre * self.to_z_up @ prim.matrix[:3]
        return both[:, :3], both[:, 3]

    def _pose(self, prim: Prim) -> Pose:
        """A prim's frame in the world, without its scale."""
        matrix, offset = self.affine(prim)
        return Pose(offset, nearest_rotation(matrix))

    def names(self, kind: str, prims: Sequence[Prim]) -> dict[Prim, str]:
        """Each prim's own name, with as much of its path before it as makes it unique."""
        found, length, taken = dict[Prim, str](), 1, self._taken[kind]
        while pending := [prim for prim in prims if prim not in found]:
            ends = ["/".join(prim.path.split("/")[-length:]) for prim in pending]
            counts = Counter(ends)
            for prim, end in zip(pending, ends, strict=True):
                if counts[end] == 1 and (end not in taken or end == prim.path):
                    found[prim] = self.new_name(kind, end)
            length += 1
        return {prim: found[prim] for prim in prims}

    def new_name(self, kind: str, name: str) -> str:
        self._taken[kind].add(unique := unused(name, self._taken[kind]))
        return unique

    def note(self, action: Action, prim: Prim, message: str) -> None:
        self.parts.note(action, prim.path, message)

    def repair(self, prim: Prim, fault: str, remedy: str) -> None:
        if self.options.strict:
            raise prim.error(f"{fault}. Without strict=True, {remedy}")
        self.note("repaired", prim, f"{fault}, so {remedy}")

    def unsupported(self, prim: Prim, what: str) -> None:
        """Report a loss that changes how the model moves. `refuse_losses` may raise it later."""
        self.losses.append((prim, what))
        self.note("ignored", prim, f"{what} is not simulated")

    def refuse_losses(self) -> None:
        lines = [*dict.fromkeys(f"{prim.path}: {what}" for prim, what in self.losses)]
        if len(lines) > 20:
            lines[20:] = [f"and {len(lines) - 20:,} more"]
        refuse_losses(self.stage.path, lines, self.options)


def within_limit(prims: Iterable[Prim], limit: int, what: str) -> list[Prim]:
    for extra in (found := list(prims))[limit:]:
        raise extra.error(f"is past the limit of {limit:,} {what}")
    return found


def nearest_rotation(matrix: Floats) -> Floats:
    """The quaternion of a transform with any scale. A mirror counts as −1 along all three axes."""
    left, _, right = np.linalg.svd(matrix * (-1 if np.linalg.det(matrix) < 0 else 1))
    left[:, 2] *= np.linalg.det(left @ right)  # a flattened frame could come out mirrored
    return from_matrix(left @ right)

"""`load`, and the `Builder` that can add robot files and meshes."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from surefoot.errors import ArgumentError, FileError, ModelError
from surefoot.files import PathLike, as_path
from surefoot.formats import repairs
from surefoot.formats.decomposition import concavity_threshold, describe_pieces, read_pieces
from surefoot.formats.description import read_description
from surefoot.formats.meshes import first_file
from surefoot.formats.options import Options
from surefoot.formats.self_collision import exclude_overlapping_links
from surefoot.formats.urdf import read_urdf
from surefoot.model import checks
from surefoot.model.builder import SceneBuilder
from surefoot.model.material import DEFAULT_FRICTION, Material, filled_in
from surefoot.model.model import Model
from surefoot.model.parts import WORLD, Shape
from surefoot.model.pose import ORIGIN, UNTURNED, Pose
from surefoot.model.report import ReportEntry
from surefoot.model.terrain import Terrain
from surefoot.model.types import SURFACES

BUILT_IN_ROBOTS = {
    name: Path(__file__).parent / "robots" / f"{name}.urdf" for name in ("quadruped", "cartpole")
}


def load(
    path: PathLike,
    *,
    floating: bool | None = None,
    ground: bool | Terrain | None = None,
    self_collision: bool | None = None,
    control: str | None = None,
    kp: ArrayLike | None = None,
    kd: ArrayLike | None = None,
    armature: float | None = None,
    friction: float | None = None,
    decompose: bool | float = False,
    missing_meshes: str = "error",
    package_paths: Sequence[PathLike] = (),
    xacro_args: Mapping[str, str] | None = None,
    strict: bool = False,
) -> Model:
    """Read a URDF file, or the built-in "quadruped" or "cartpole". None follows the file.

    Args:
        floating: Whether the base moves freely or is fixed to the world.
        ground: Add the plane z = 0, or this terrain.
        self_collision: Let the robot's links touch one another, except those that a joint joins
            and those that overlap in the default pose.
        control: What each actuator's control is: "torque", "position" or "velocity".
        kp: The stiffness of position actuators: one number, or one for each.
        kd: The damping of position actuators, or the gain of velocity actuators.
        armature: Rotor inertia, added to every joint that is not free.
        friction: The friction coefficient of every shape and of the ground.
        decompose: Cut each concave mesh into convex pieces, instead of taking its hull. A number
            is CoACD's concavity threshold.
        missing_meshes: "skip" goes without a collision mesh that cannot be found.
        package_paths: Folders that are, or hold, the packages of `package://` paths.
        xacro_args: The values of a xacro file's arguments.
        strict: Refuse a file that needs a repair.

    Every repair, and everything ignored, is an entry of `model.report`.
    """
    options = Options(
        floating=floating,
        ground=ground,
        self_collision=self_collision,
        control=control,
        kp=kp,
        kd=kd,
        armature=armature,
        friction=friction,
        decompose=decompose,
        missing_meshes=missing_meshes,
        package_paths=package_paths,
        xacro_args=xacro_args,
        strict=strict,
    )
    return _read(path, options).build()


class Builder(SceneBuilder):
    """Makes a model from bodies, joints, shapes, springs, actuators, files and other builders."""

    def add_file(
        self,
        path: PathLike,
        *,
        parent: str = WORLD,
        position: ArrayLike = ORIGIN,
        rotation: ArrayLike = UNTURNED,
        prefix: str = "",
        **options: Any,
    ) -> None:
        """Add a robot file at a pose in `parent`, with names prefixed. Takes `load`'s options."""
        for name in options:
            checks.one_of("option", name, [field.name for field in dataclasses.fields(Options)])
        chosen = Options(**options)
        if isinstance(chosen.ground, Terrain):
            # How far a robot must be raised depends on where on the terrain it is put.
            unplaced = _read(path, dataclasses.replace(chosen, ground=None))
            pose = Pose.checked(f"builder {unplaced.name!r}", position, rotation)
            robot = SceneBuilder(unplaced.name)
            robot.add_builder(unplaced, position=pose.position * [1, 1, 0], rotation=rotation)
            _put_on_ground(robot, chosen)
            position, rotation = pose.position * [0, 0, 1], UNTURNED
        else:
            robot = _read(path, chosen)
        # The ground belongs to the scene: it does not move with a robot, and there is only one.
        grounds = [shape for shape in robot.parts.shapes if shape.type in SURFACES]
        robot.parts.shapes = [shape for shape in robot.parts.shapes if shape.type not in SURFACES]
        robot.gravity = self.gravity
        self.add_builder(robot, parent=parent, position=position, rotation=rotation, prefix=prefix)
        same = (shape for ground in grounds for shape in self.parts.shapes if _is(shape, ground))
        existing = next(same, None)
        if existing is None:
            self.parts.shapes += grounds
        elif grounds[0].friction != existing.friction:
            message = f"there is one already, and its friction stays {existing.friction:g}"
            self.parts.note("ignored", f"the ground of {robot.name!r}", message)

    def add_mesh(
        self,
        body: str,
        path: PathLike,
        *,
        scale: ArrayLike = 1.0,
        position: ArrayLike = ORIGIN,
        rotation: ArrayLike = UNTURNED,
        decompose: bool | float = False,
        **material: Unpack[Material],
    ) -> None:
        """Give a body the convex hull of an STL, OBJ, DAE or GLB file, at a pose in its frame.

        `scale` is one number or three, and a negative one mirrors. `decompose` cuts a concave mesh
        into several hulls instead; a number is CoACD's concavity threshold.
        """
        file = as_path("path", path)
        subject = f"mesh {file}"
        # Every mistake is found before CoACD spends minutes.
        self.parts.require_body(body)
        Pose.checked(subject, position, rotation)
        filled_in(subject, material)
        factors = checks.shaped(f"{subject}: scale", scale, (3,))
        if not (np.isfinite(factors).all() and factors.all()):
            raise ArgumentError(f"{subject}: scale must be finite and not zero, not {scale!r}")
        threshold = concavity_threshold(decompose)
        if first_file([file]) is None:
            raise FileError(f"cannot find the mesh {file}")
        pieces = read_pieces(file, threshold)
        for vertices in [piece * factors for piece in pieces]:
            self.add_shape(
                body, "hull", vertices=vertices, position=position, rotation=rotation, **material
            )
        entry = ReportEntry("assumed", subject, describe_pieces(pieces))
        if entry not in self.parts.report:
            self.parts.report.append(entry)


def _is(shape: Shape, ground: Shape) -> bool:
    """Whether it is that very ground, and not a wall, a ramp, a paddle or another terrain."""
    if (shape.type, shape.body) != (ground.type, WORLD):
        return False
    if shape.type == "plane":
        return np.allclose([*shape.pose.matrix[:, 2], shape.pose.position[2]], [0, 0, 1, 0])
    return (
        np.allclose(np.c_[shape.pose.matrix, shape.pose.position], np.eye(3, 4))
        and np.array_equal(shape.geometry.size, ground.geometry.size)
        and np.array_equal(shape.geometry.heights, ground.geometry.heights)
    )


def _put_on_ground(builder: SceneBuilder, options: Options) -> None:
    friction = DEFAULT_FRICTION if options.friction is None else options.friction
    if isinstance(options.ground, Terrain):
        builder.add_terrain(options.ground, friction=friction)
    else:
        builder.add_ground(friction=friction)
    repairs.lift_out_of_ground(builder)


def _read(source: PathLike, options: Options) -> SceneBuilder:
    path = as_path("path", source)
    if isinstance(source, str) and source in BUILT_IN_ROBOTS:
        path = BUILT_IN_ROBOTS[source]
    elif not path.suffix and not os.path.lexists(path):
        raise FileError(f"{path} is no file, nor a built-in robot: {', '.join(BUILT_IN_ROBOTS)}")
    root = read_description(path, options)
    if root.tag != "robot":
        hint = "; MJCF is not supported" if root.tag == "mujoco" else ""
        raise root.error(f"a URDF file starts with <robot>{hint}")
    try:
        builder = read_urdf(root, options)
        if options.ground:
            _put_on_ground(builder, options)
        exclude_overlapping_links(builder)
    except ModelError as error:
        raise FileError(f"{path}: {error}") from None
    return builder

"""`load`, and the `Builder` that can add files."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from surefoot.errors import FileError, ModelError
from surefoot.files import PathLike, as_path
from surefoot.formats import repairs
from surefoot.formats.motors import add_motors
from surefoot.formats.options import Options
from surefoot.formats.urdf import read_urdf
from surefoot.formats.xml_tree import read_xml
from surefoot.model import checks
from surefoot.model.builder import SceneBuilder
from surefoot.model.material import DEFAULT_FRICTION
from surefoot.model.model import Model
from surefoot.model.parts import WORLD
from surefoot.model.pose import ORIGIN, UNTURNED

BUILT_IN_ROBOTS = {
    name: Path(__file__).parent / "robots" / f"{name}.urdf" for name in ("quadruped", "cartpole")
}


def load(
    path: PathLike,
    *,
    floating: bool | None = None,
    ground: bool | None = None,
    self_collision: bool | None = None,
    control: str | None = None,
    kp: ArrayLike | None = None,
    kd: ArrayLike | None = None,
    armature: float | None = None,
    friction: float | None = None,
    missing_meshes: str = "error",
    package_paths: Sequence[PathLike] = (),
) -> Model:
    """Read a URDF file, or the built-in "quadruped" or "cartpole". None follows the file.

    Args:
        floating: Whether the base moves freely or is fixed to the world.
        ground: Add the plane z = 0.
        self_collision: Must not be True.
        control: What each actuator's control is: "torque", "position" or "velocity".
        kp: The stiffness of position actuators: one number, or one for each.
        kd: The damping of position actuators, or the gain of velocity actuators.
        armature: Rotor inertia, added to every joint that is not free.
        friction: The friction coefficient of every shape and of the ground.
        missing_meshes: "skip" goes without a collision mesh that cannot be found.
        package_paths: Folders that are, or hold, the packages of `package://` paths.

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
        missing_meshes=missing_meshes,
        package_paths=package_paths,
    )
    return _read(path, options).build()


class Builder(SceneBuilder):
    """Makes a model from bodies, joints, shapes, actuators, files and other builders."""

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
        robot = _read(path, Options(**options))
        # The ground belongs to the scene: it does not move with a robot, and there is only one.
        grounds = [shape for shape in robot.parts.shapes if shape.type == "plane"]
        robot.parts.shapes = [shape for shape in robot.parts.shapes if shape.type != "plane"]
        robot.gravity = self.gravity
        self.add_builder(robot, parent=parent, position=position, rotation=rotation, prefix=prefix)
        if not any(shape.type == "plane" for shape in self.parts.shapes):
            self.parts.shapes += grounds


def _read(source: PathLike, options: Options) -> SceneBuilder:
    path = as_path("path", source)
    if isinstance(source, str) and source in BUILT_IN_ROBOTS:
        path = BUILT_IN_ROBOTS[source]
    elif not path.suffix and not os.path.lexists(path):
        raise FileError(f"{path} is no file, nor a built-in robot: {', '.join(BUILT_IN_ROBOTS)}")
    root = read_xml(path)
    if root.tag != "robot":
        hint = "; MJCF is not supported" if root.tag == "mujoco" else ""
        raise root.error(f"a URDF file starts with <robot>{hint}")
    builder = SceneBuilder()
    motors = read_urdf(root, builder, options)
    try:
        repairs.give_every_joint_inertia(builder)
        add_motors(builder, motors, options)
        if options.ground:
            friction = DEFAULT_FRICTION if options.friction is None else options.friction
            builder.add_ground(friction=friction)
            repairs.lift_out_of_ground(builder)
    except ModelError as error:
        raise FileError(f"{path}: {error}") from None
    return builder

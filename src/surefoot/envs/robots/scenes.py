"""Put a robot that is fixed to the world into a scene with the objects that it handles."""

from collections.abc import Callable
from typing import Any

from surefoot.errors import ModelError
from surefoot.files import PathLike
from surefoot.formats.loading import Builder, load
from surefoot.model.model import Model


def fixed_robot(robot: PathLike | None, default: Callable[[], Builder], **options: Any) -> Builder:
    """Without a ground. A file keeps its own servos, and if it has none it gets those of `load`."""
    if robot is None:
        return default()
    options |= {"floating": False, "ground": False}
    alone = load(robot, **options)
    has_servos = alone.nu and set(alone.actuator_types) <= {"position", "general"}
    builder = Builder(alone.name, gravity=alone.gravity)
    builder.add_file(robot, control=None if has_servos else "position", **options)
    return builder


def hard_material(robot: Model, friction: float) -> Any:
    """For an object that is to be held. Its contacts have this friction, whatever they touch.

    With MuJoCo's default softness it would creep out of a grasp there, and ride up as it slides.
    """
    softness = {"solref": (0.004, 1.0), "solimp": (0.99, 0.99, 0.001, 0.5, 2.0)}
    cone = {"condim": 3, "impratio": robot.shape_impratio.max(initial=0)}
    return {
        "friction": friction,
        "priority": int(robot.shape_priority.max(initial=0)) + 1,
        **softness,
        **cone,
    }


def require_objects(model: Model, task: str, joints: dict[str, str]) -> None:
    """A model that is given must be a whole scene, as a checkpoint holds it."""
    last = dict(
        zip(model.joint_names[-len(joints) :], model.joint_types[-len(joints) :], strict=True)
    )
    if list(last.items()) != list(joints.items()):
        wanted = " and ".join(f"a {kind} joint {name!r}" for name, kind in joints.items())
        raise ModelError(
            f"{task} adds its objects to a robot's file, but takes a Model as the whole scene, so "
            f"{model.name!r} must end with {wanted}; give the file"
        )

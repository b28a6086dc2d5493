"""Put a robot that is fixed to the world into a scene with the objects that it handles."""

from collections.abc import Callable
from typing import Any

from surefoot.errors import ModelError
from surefoot.files import PathLike
from surefoot.formats.loading import Builder, load
from surefoot.model.model import Model


def fixed_robot(robot: PathLike | None, default: Callable[[], Builder], **options: Any) -> Builder:
    """The robot alone, with no ground. A file keeps its own servos, or else gets `load`'s."""
    if robot is None:
        return default()
    options |= {"floating": False, "ground": False}
    alone = load(robot, **options)
    has_servos = alone.nu and set(alone.actuator_types) <= {"position", "general"}
    builder = Builder(alone.name, gravity=alone.gravity)
    builder.add_file(robot, control=None if has_servos else "position", **options)
    return builder


def hard_material(robot: Model, friction: float) -> Any:
    """The material of an object to be held. It has this friction, whatever it touches.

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
    """Check that a model ends with these joints, by name and type, as a checkpoint's scene does."""
    found = list(zip(model.joint_names, model.joint_types, strict=True))
    if found[-len(joints) :] != list(joints.items()):
        wanted = " and ".join(f"a {kind} joint {name!r}" for name, kind in joints.items())
        raise ModelError(
            f"{task} adds its objects to a robot's file, but takes a Model as the whole scene, so "
            f"{model.name!r} must end with {wanted}; give the file"
        )

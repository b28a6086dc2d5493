"""`load`, `loads`, and the `Builder` that can add robot files and meshes."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.errors import ArgumentError, FileError, ModelError, SurefootWarning
from surefoot.files import USD_SUFFIXES, PathLike, as_path
from surefoot.formats.adjust.ground import add_on_one_ground, choose_ground, lift_onto_ground
from surefoot.formats.adjust.self_collision import exclude_overlapping_links
from surefoot.formats.finding import first_file
from surefoot.formats.meshes.decomposition import (
    concavity_threshold,
    describe_pieces,
    read_collision_mesh,
)
from surefoot.formats.mjcf import read_mjcf
from surefoot.formats.options import FROM_STRING, Options
from surefoot.formats.urdf import read_urdf
from surefoot.formats.xml.parser import parse_xml, read_xml
from surefoot.formats.xml.tree import Element
from surefoot.geometry.pose import ORIGIN, UNTURNED, Pose
from surefoot.model.builder.material import Material, checked_material
from surefoot.model.builder.parts import WORLD, Parts
from surefoot.model.builder.scene import SceneBuilder
from surefoot.model.model import Model
from surefoot.model.report import ReportEntry, physical_repairs
from surefoot.model.softness import HARD, MUJOCO_DEFAULT
from surefoot.model.terrain import Terrain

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
    contact: str | None = None,
    decompose: bool | float = False,
    convex: bool = False,
    missing_meshes: str = "error",
    package_paths: Sequence[PathLike] = (),
    xacro_args: Mapping[str, str | float] | None = None,
    strict: bool = False,
    unsupported: str = "error",
) -> Model:
    """Read a URDF, xacro, MJCF or USD file into a model.

    An option that is None follows the file. Every repair, and everything that is ignored, is an
    entry of `model.report`. A repair that changes the physics also gives a `SurefootWarning`.

    Args:
        path: The file, or the name of a built-in robot: "quadruped" or "cartpole". A file with
            `.xacro` among its extensions is expanded first, which can run its code. One that
            ends in .usd, .usda, .usdc or .usdz needs the extra `usd`.
        floating: Whether the base has a free joint, or is fixed to the world.
        ground: True adds the plane z = 0 unless the file has a ground. False removes the file's,
            and a `Terrain` takes its place. What floats is raised out of a new ground.
        self_collision: Whether the robot's links touch one another, except those that a joint
            joins and, in a URDF, those that overlap in the default pose. By default a URDF's do
            not, an MJCF file's do, and a USD stage says for each articulation.
        control: What each actuator's control is: "torque", "position" or "velocity". A URDF's
            default is "torque". In an MJCF or USD file it replaces the file's actuators.
        kp: The stiffness of position actuators, in N m/rad or N/m: one number, or shape (nu,).
            By default the full effort comes at an error of 0.5 rad or 0.05 m.
        kd: The damping of position actuators, or the gain of velocity actuators, in N m s/rad or
            N s/m: one number, or shape (nu,). By default the damping is 0.02 s × `kp`, and the
            gain gives the full effort at an error of 2 rad/s or m/s.
        armature: The rotor inertia of every joint that is not free, in kg m², or kg for a slide.
        friction: The coefficient of sliding friction of every shape and of the ground.
        contact: "mujoco" gives MuJoCo's default softness to every contact, limit and constraint
            for which the file sets none.
        decompose: Whether to cut each concave collision mesh into convex pieces, instead of
            taking its hull. A number from 0.01 to 1 is CoACD's concavity threshold; True is 0.05.
        convex: Whether a URDF's or USD file's static concave meshes collide as their hulls, like
            its moving ones and all of MJCF's. By default they collide as their own triangles.
        missing_meshes: "error", or "skip" to go without a collision mesh that cannot be found,
            or a layer that a USD file refers to.
        package_paths: Folders that are, or hold, the packages of `package://` paths, or that hold
            an MJCF or USD file's assets.
        xacro_args: The values of a xacro file's arguments, by name. If it is given, even as `{}`,
            the file is expanded whatever its extension.
        strict: Whether to refuse a file that needs a repair, or an MJCF file with an element or
            an attribute that is not supported.
        unsupported: "error", or "skip" to load without a force or a part that is not simulated.

    Returns:
        The model.

    Raises:
        FileError: The file is missing or malformed, or has what cannot be simulated.
        ArgumentError: An option is not valid.
    """
    options = {name: value for name, value in locals().items() if name != "path"}
    builder = _read(path, Options(**options))
    with _naming_file(path):
        return builder.build()


def loads(text: str, *, folder: PathLike = ".", **options: Any) -> Model:
    """Read URDF, MJCF or USD from a string, as `load` reads it from a file.

    Args:
        text: The XML, or USD's text, which begins with `#usda`. Xacro's macros are not expanded.
        folder: Where its meshes and included files are looked for, as if it were a file there.
        **options: Any of `load`'s but `xacro_args`.

    Returns:
        The model.

    Raises:
        FileError: The text is malformed, or has what cannot be simulated.
        ArgumentError: An option is not valid.
    """
    if not isinstance(text, str):
        raise ArgumentError(f"text must be a string, not {type(text).__name__}")
    is_usd = text.lstrip().startswith("#usda")
    if text.strip() and "<" not in text and not is_usd:
        raise ArgumentError(f"text must be XML, not {text[:80]!r}; sf.load takes a path")
    chosen, place = _options(options), as_path("folder", folder)
    if chosen.xacro_args is not None:
        raise ArgumentError("xacro is expanded only from a file; give xacro_args to sf.load")
    if not os.path.isdir(place):  # noqa: PTH112 (`is_dir` raises for a name that is too long)
        raise FileError(f"cannot find the folder {place}")
    path = place / FROM_STRING
    if is_usd:
        builder = _assemble_usd(path, chosen, True, text.lstrip())
    else:
        # A lone surrogate then reaches the parser, which gives its line.
        root = parse_xml(text.encode("utf-8", "surrogatepass"), path, "utf-8")
        if any(each.tag.startswith("xacro:") for each in root.descendants()):
            raise FileError(f"{path} has xacro's macros; save it as *.xacro, and use sf.load")
        builder = _assemble(root, chosen)
    _warn_of_repairs(path, builder.parts.report, depth=1)
    with _naming_file(path):
        return builder.build()


class Builder(SceneBuilder):
    """Makes a model from bodies, joints, shapes, springs, actuators, files and other builders.

    Parts refer to one another by name, and a call that raises adds nothing.

    Args:
        name: The model's name.
        gravity: (3,), in m/s², in world axes.
        self_collision: Without it, a child of the world and all on it pass through one another.
    """

    def add_file(
        self,
        path: PathLike,
        *,
        parent: str = WORLD,
        site: str | None = None,
        position: ArrayLike = ORIGIN,
        rotation: ArrayLike = UNTURNED,
        prefix: str = "",
        **options: Any,
    ) -> None:
        """Add all that a URDF, xacro, MJCF or USD file describes.

        The builder keeps its own gravity, and a ground that it already has is not added again.

        Args:
            path: The file, or the name of a built-in robot, as for `load`.
            parent: The body on which the file's world is fixed.
            site: A site to fix it at, instead of a `parent`, such as an arm's flange.
            position: (3,), in m: the origin of the file's world, in the frame of that body or site.
            rotation: (4,): the quaternion (w, x, y, z) of the file's world in that frame.
            prefix: What is put before each of the file's names, to keep them unique.
            **options: Any of `load`'s: `floating`, `ground`, `self_collision`, `control`, `kp`,
                `kd`, `armature`, `friction`, `contact`, `decompose`, `convex`, `missing_meshes`,
                `package_paths`, `xacro_args`, `strict` and `unsupported`.
        """
        chosen = _options(options)
        robot = _read(path, chosen, lift=not chosen.has_terrain)
        pose = Pose.checked(f"builder {robot.name!r}", position, rotation)
        parent, pose = self.parts.attachment(parent, site, pose)
        if not isinstance(prefix, str):
            raise ArgumentError(f"prefix must be a string, not {prefix!r}")
        if chosen.has_terrain:
            # How far a robot must be raised depends on where on the terrain it is put.
            unplaced, robot = robot, SceneBuilder(robot.name, gravity=robot.gravity)
            across = Pose(pose.position * [1, 1, 0], pose.rotation)
            add_on_one_ground(robot, unplaced, chosen, WORLD, across, "")
            lift_onto_ground(robot)
            pose = Pose(pose.position * [0, 0, 1])
        if np.array_equal(robot.gravity, SceneBuilder().gravity):  # so there is nothing to report
            robot.gravity = self.gravity
        add_on_one_ground(self, robot, chosen, parent, pose, prefix)

    def add_mesh(
        self,
        body: str,
        path: PathLike,
        *,
        scale: ArrayLike = 1.0,
        position: ArrayLike = ORIGIN,
        rotation: ArrayLike = UNTURNED,
        decompose: bool | float = False,
        convex: bool = False,
        **material: Unpack[Material],
    ) -> None:
        """Give a body a mesh file as a collision shape.

        A static concave mesh collides as its own triangles, and any other as its convex hull.

        Args:
            body: The body's name.
            path: An STL, OBJ, DAE or GLB file. It is in m, unless it is a DAE with another unit.
            scale: One factor, or (3,) along the mesh's own axes. A negative one mirrors.
            position: (3,), in m: the mesh's origin in the body's frame.
            rotation: (4,): the quaternion (w, x, y, z) of the mesh in the body's frame.
            decompose: Whether to cut a concave mesh into several hulls. A number from 0.01 to 1
                is CoACD's concavity threshold; True is 0.05.
            convex: Whether to take its hull even if it is static.
            **material: `friction`, `stiffness`, `restitution`, `colour` and the other options that
                "Materials" in docs/models.md lists.
        """
        file = as_path("path", path)
        subject = f"mesh {file}"
        # Every mistake is found before CoACD spends minutes.
        self.parts.require_body(body)
        Pose.checked(subject, position, rotation)
        checked_material(subject, material)
        factors = checks.shaped(f"{subject}: scale", scale, (3,))
        if not (np.isfinite(factors).all() and factors.all()):
            raise ArgumentError(f"{subject}: scale must be finite and not zero, not {scale!r}")
        threshold = concavity_threshold(decompose)
        if first_file([file]) is None:
            raise FileError(f"cannot find the mesh {file}")
        pieces = read_collision_mesh(file, threshold, checks.flag("convex", convex))
        for piece in pieces:
            self.add_shape(
                body,
                piece.type,
                vertices=piece.vertices * factors,
                triangles=piece.triangles,
                position=position,
                rotation=rotation,
                **material,
            )
        entry = ReportEntry("assumed", subject, describe_pieces(pieces))
        if entry not in self.parts.report:
            self.parts.report.append(entry)

    def _variant_builder(self, subject: str, given: object) -> SceneBuilder:
        if not isinstance(given, str | os.PathLike):
            return super()._variant_builder(subject, given)
        if Path(given).suffix.lower() in (".urdf", ".xacro", ".xml", ".mjcf", *USD_SUFFIXES):
            return _read(given, Options())
        (builder := Builder()).add_mesh(WORLD, given)
        return builder


def _options(given: Mapping[str, Any]) -> Options:
    for name in given:
        checks.one_of("option", name, [field.name for field in fields(Options)])
    return Options(**given)


def _read(source: PathLike, options: Options, lift: bool = True) -> SceneBuilder:
    if isinstance(source, str) and source.lstrip().startswith("<") and not os.path.lexists(source):
        raise FileError("a robot is loaded from a path, not from XML text; sf.loads takes that")
    path = as_path("path", source)
    if isinstance(source, str) and source in BUILT_IN_ROBOTS:
        path = BUILT_IN_ROBOTS[source]
    elif not path.suffix and not os.path.lexists(path):
        raise FileError(f"{path} is no file, nor a built-in robot: {', '.join(BUILT_IN_ROBOTS)}")
    if path.suffix.lower() in USD_SUFFIXES:
        builder = _assemble_usd(path, options, lift)
    # Xacro runs code, so it is the file's name or the caller that asks for it, never the content.
    elif ".xacro" in map(str.lower, path.suffixes) or options.xacro_args is not None:
        from surefoot.formats.urdf.xacro_macros import expand_xacro  # slow to import

        root, xacro_report = expand_xacro(path, options)
        builder = _assemble(root, options, lift)
        builder.parts.report[:0] = xacro_report
    else:
        builder = _assemble(read_xml(path), options, lift)
    _warn_of_repairs(path, builder.parts.report, depth=2)
    return builder


def _assemble(root: Element, options: Options, lift: bool = True) -> SceneBuilder:
    if root.tag not in ("robot", "mujoco"):
        raise root.error("a URDF file starts with <robot>, and an MJCF file with <mujoco>")
    is_mjcf = root.tag == "mujoco"
    with _naming_file(root.path):
        if is_mjcf:
            builder, ground = read_mjcf(root, options)
        else:
            builder, ground = read_urdf(root, options), Material()
        _adjust(builder, options, ground, lift)
        if not is_mjcf:  # an MJCF file lists its own exclusions
            exclude_overlapping_links(builder)
    return builder


def _assemble_usd(
    path: Path, options: Options, lift: bool, text: str | None = None
) -> SceneBuilder:
    from surefoot.formats.usd import read_usd  # slow to import

    if options.xacro_args is not None:
        raise ArgumentError(f"{path} is USD, which takes no xacro_args")
    with _naming_file(path):
        _adjust(builder := read_usd(path, options, text), options, Material(), lift)
    return builder


def _adjust(builder: SceneBuilder, options: Options, ground: Material, lift: bool) -> None:
    if choose_ground(builder, options, ground) and lift:
        lift_onto_ground(builder)
    if options.contact == "mujoco":
        _soften(builder.parts)


def _warn_of_repairs(path: Path, report: list[ReportEntry], *, depth: int) -> None:
    """`depth` counts the calls from the user's to this one's caller."""
    if repairs := physical_repairs(report):
        first, more = repairs[0], f" (and {len(repairs) - 1} more)" * (len(repairs) > 1)
        warnings.warn(
            f"{path} was repaired: {first.subject}: {first.message}{more}. "
            "`model.report` and `surefoot inspect` list every repair",
            SurefootWarning,
            stacklevel=2 + depth,
        )


@contextmanager
def _naming_file(path: PathLike) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise FileError(f"{path}: {error}") from None


def _soften(parts: Parts) -> None:
    """Give MuJoCo's default softness to each contact, limit and constraint that has none."""

    def soft(part: Any) -> Any:
        return replace(part, softness=MUJOCO_DEFAULT) if part.softness == HARD else part

    def soft_limits(part: Any) -> Any:
        return soft(part) if np.isfinite([part.lower, part.upper]).any() else part

    parts.shapes, parts.pairs = list(map(soft, parts.shapes)), list(map(soft, parts.pairs))
    parts.joints = {name: soft_limits(joint) for name, joint in parts.joints.items()}
    parts.tendons = {name: soft_limits(tendon) for name, tendon in parts.tendons.items()}
    parts.constraints = {name: soft(each) for name, each in parts.constraints.items()}

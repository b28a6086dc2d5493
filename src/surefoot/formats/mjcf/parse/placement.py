"""The ways to write a pose: a position with any of five orientations, or two end points."""

import numpy as np

from surefoot.checks import Floats
from surefoot.formats.mjcf.parse.attributes import Attributes, error_at
from surefoot.formats.mjcf.parse.settings import Settings
from surefoot.geometry.pose import ORIGIN, UNTURNED, Pose, from_euler, from_matrix, turn_about
from surefoot.geometry.solids import SIZE_MEANINGS

ORIENTATIONS = ("quat", "axisangle", "euler", "xyaxes", "zaxis")
_SITE_SIZE = 0.005  # m: a site's default; a geom has none
_SHORTEST = 1e-12  # of a vector that has a direction


def read_pose(attributes: Attributes, settings: Settings) -> Pose:
    return Pose(attributes.numbers("pos", 3, ORIGIN), read_rotation(attributes, settings))


def read_rotation(attributes: Attributes, settings: Settings) -> Floats:
    """An element's own orientation takes the place of its class's, however each is written."""
    form, settings = None, settings.of(attributes.element)
    for layer in attributes.layers:
        forms = [name for name in ORIENTATIONS if layer in attributes.holders(name)]
        if len(forms) > 1:
            raise error_at(layer, f"has two orientations, {forms[0]} and {forms[1]}")
        form = forms[0] if forms else form
    if form is None:
        return np.array(UNTURNED)
    if form == "quat":
        return unit(attributes, form, attributes.numbers(form, 4))
    if form == "axisangle":
        *axis, angle = attributes.numbers(form, 4)
        return turn_about(unit(attributes, form, np.array(axis)), angle * settings.radians_per_unit)
    if form == "euler":
        angles = attributes.numbers(form, 3) * settings.radians_per_unit
        return from_euler(angles, settings.euler_sequence)
    if form == "zaxis":
        return _turn_z_to(unit(attributes, form, attributes.numbers(form, 3)))
    x, y = attributes.numbers(form, 6).reshape(2, 3)
    x = unit(attributes, form, x)
    y = unit(attributes, form, y - (x @ y) * x)
    return from_matrix(np.c_[x, y, np.cross(x, y)])


def read_solid(attributes: Attributes, settings: Settings, kind: str) -> tuple[Pose, Floats]:
    """The pose of a geom or a site, and as many of its sizes as its `kind` has."""
    size = attributes.leading("size", [_SITE_SIZE if attributes.tag == "site" else 0.0] * 3)
    if not attributes.has("fromto"):
        return read_pose(attributes, settings), size[: len(SIZE_MEANINGS[kind])]
    if kind not in ("capsule", "cylinder", "box", "ellipsoid"):
        raise attributes.error("fromto needs a capsule, a cylinder, a box or an ellipsoid")
    attributes.skip(*ORIENTATIONS)
    start, end = attributes.numbers("fromto", 6).reshape(2, 3)
    pose = Pose((start + end) / 2, _turn_z_to(unit(attributes, "fromto", start - end)))
    widths = [size[0]] * (len(SIZE_MEANINGS[kind]) - 1)
    return pose, np.array([*widths, np.linalg.norm(start - end) / 2])


def full_inertia(numbers: Floats) -> Floats:
    """The 3×3 matrix that the six numbers of `fullinertia` stand for."""
    xx, yy, zz, xy, xz, yz = numbers
    return np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])


def unit(attributes: Attributes, name: str, vector: Floats) -> Floats:
    if (length := float(np.linalg.norm(vector))) < _SHORTEST:
        raise attributes.error(f"{name}={attributes.text(name)!r} gives no direction")
    return vector / length


def _turn_z_to(direction: Floats) -> Floats:
    """The shortest turn, or one about x for the direction −z."""
    axis = np.array([-direction[1], direction[0], 0])
    sine = float(np.linalg.norm(axis))
    return turn_about(axis / sine if sine > 1e-7 else (1, 0, 0), np.arctan2(sine, direction[2]))

"""Write a model as MJCF. "Export" in `docs/mjcf.md` states each rule."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.errors import ArgumentError, SurefootWarning
from surefoot.files import PathLike, as_path, check_destination, write_file
from surefoot.formats.mjcf.export.actuators import add_actuators
from surefoot.formats.mjcf.export.bodies import add_bodies, add_joints
from surefoot.formats.mjcf.export.cameras import add_cameras, add_lights
from surefoot.formats.mjcf.export.contacts import add_contacts
from surefoot.formats.mjcf.export.custom import add_custom
from surefoot.formats.mjcf.export.document import Document
from surefoot.formats.mjcf.export.equalities import add_equalities
from surefoot.formats.mjcf.export.fluids import add_fluid
from surefoot.formats.mjcf.export.geoms import add_geoms
from surefoot.formats.mjcf.export.keyframes import add_keyframes
from surefoot.formats.mjcf.export.options import add_options
from surefoot.formats.mjcf.export.sensors import add_sensors, add_sites, drop_camera_sites
from surefoot.formats.mjcf.export.tendons import add_springs, add_tendons
from surefoot.formats.mjcf.export.visuals import add_visuals
from surefoot.geometry.pose import turn_about
from surefoot.model.analysis.chosen import as_chosen
from surefoot.model.model import Model


def describe(model: Model, *, visuals: bool = True, folder: str = "assets") -> Document:
    """The model's MJCF. The files that it refers to are in `folder`, beside it."""
    for name in (*model.deformable_names, *model.soil_names)[:1]:
        raise ArgumentError(
            f"cables, cloth, solids and soil are not written as MJCF, and there is {name!r}"
        )
    document = Document(as_chosen(model), folder)
    if model.nlist:
        document.lose("the variants that are not chosen", *model.variant_names)
    add_options(document)
    add_bodies(document)
    add_joints(document)
    add_geoms(document)
    add_fluid(document)
    add_sites(document)
    add_cameras(document)
    add_lights(document)
    add_contacts(document)
    add_tendons(document)
    add_springs(document)
    add_equalities(document)
    add_actuators(document)
    add_sensors(document)
    drop_camera_sites(document)
    add_keyframes(document)
    add_custom(document)
    if visuals:
        add_visuals(document)
    return document


def write_mjcf(model: Model, path: PathLike) -> None:
    """See `Model.export`."""
    file = as_path("path", path)
    if file.suffix.lower() not in (".xml", ".mjcf"):
        raise ArgumentError(f"a model is exported as MJCF, to a name that ends in .xml, not {file}")
    check_destination(file, "MJCF file")
    document = describe(model, folder=f"{file.stem}_assets")
    text = document.text()
    # Before any write, so that a warning which is raised as an error leaves no file.
    if losses := document.losses():
        message = f"{file} does not give MuJoCo all of model {model.name!r}. It lacks {losses}"
        warnings.warn(message, SurefootWarning, stacklevel=3)
    for name, content in document.files.items():
        if not _holds(asset := file.parent / name, content):
            write_file(asset, "mesh", content)
    write_file(file, "MJCF file", text.encode())


def _holds(path: Path, content: bytes) -> bool:
    try:
        return path.stat().st_size == len(content) and path.read_bytes() == content
    except OSError:
        return False


def to_mujoco(model: Model, dt: float, *, warn: bool = False) -> Any:
    """The `MjModel` of the exported file, without its visuals. This needs the extra `mujoco`.

    Body, tendon and control k are the model's, and geom k if it has no fluid ellipsoids.
    `warn` asks for a warning of what it lacks.
    """
    import mujoco

    document = describe(model, visuals=False)
    try:
        twin = mujoco.MjModel.from_xml_string(document.text(), document.files)
    except ValueError as error:
        raise ArgumentError(f"MuJoCo cannot take model {model.name!r}: {error}") from None
    twin.opt.timestep = dt
    if not (model.shape_solref.any() or model.pair_solref.any()):  # MuJoCo's own default contact
        twin.opt.cone = mujoco.mjtCone.mjCONE_PYRAMIDAL
        twin.opt.impratio = model.shape_impratio.max(initial=0) or 1
    for k, kind in enumerate(model.joint_types):
        if kind in ("free", "ball"):  # MJCF cannot say where these springs rest
            rest = model.joint_rest[model.dof_joint == k]
            angle = float(np.linalg.norm(rest[-3:]))
            q = np.r_[rest[:-3], turn_about(rest[-3:] / (angle or 1), angle)]
            twin.qpos_spring[model.joint_q_start[k] :][: len(q)] = q
    if warn and (losses := document.losses()):
        warnings.warn(f"MuJoCo's model lacks {losses}", SurefootWarning, stacklevel=2)
    return twin

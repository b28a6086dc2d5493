"""Pieces of MJCF files for the tests, and MuJoCo's reading of them."""

import mujoco
import numpy as np
import trimesh

import mjcf_parity
import surefoot as sf
from surefoot.geometry.pose import Pose

BALL = '<geom size="0.1"/>'
ARM = f'<body name="arm"><joint name="j" range="-20 40"/>{BALL}</body>'
TETRAHEDRON = 'vertex="0 0 0  0.1 0 0  0 0.2 0  0 0 0.3"'

mujoco.set_mju_user_warning(lambda _: None)  # or it writes a log into the current folder


def write_mjcf(folder, world="", rest="", name="model.xml"):
    """The content of <worldbody> starts on line 3."""
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"<mujoco>\n<worldbody>\n{world}\n</worldbody>\n{rest}\n</mujoco>")
    return path


def load_both(path, tolerance=1e-9, **options):
    """Our model and MuJoCo's, once their sizes, masses, inertias and poses are seen to agree."""
    model, twin = sf.load(path, **options), mujoco.MjModel.from_xml_path(str(path))
    found = mjcf_parity.table_differences(model, twin)
    assert max(found.values()) < tolerance, found
    return model, twin


def assert_same_turns(ours, theirs, tolerance=1e-9):
    matrices = [[Pose(rotation=q).matrix for q in each] for each in (ours, theirs)]
    np.testing.assert_allclose(*matrices, atol=tolerance)


def write_bracket(path):
    """A concave mesh, on which each way to find an inertia gives another answer."""
    ring = trimesh.creation.annulus(0.06, 0.1, 0.05, sections=7)
    ring.vertices = ring.vertices * [1, 1.5, 1] + [0.02, 0.03, 0.1]
    ring.vertices[:, 2] *= 1 + 4 * ring.vertices[:, 0]
    path.parent.mkdir(parents=True, exist_ok=True)
    ring.export(path)
    return ring

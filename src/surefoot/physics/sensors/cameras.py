"""The frames of sites as sensors see them. One that stands for a camera follows its mode."""

import math
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import Index, Real, maximum, table, where
from surefoot.compiler.elementary import atan2
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.sensors.mounts import Frame
from surefoot.physics.sensors.subtrees import subtree_matter
from surefoot.physics.vectors import AXES, ZERO, Pose, Quat, Vec3
from surefoot.physics.world import World

_NEAREST = 1e-15  # m from a camera's plane


@dataclass(slots=True)
class _Mode:
    tracks: Real
    faces: Real
    is_of_com: Real
    home: Pose


@dataclass(slots=True)
class _Lens:
    """In pixels, across and down."""

    focal_x: Real
    focal_y: Real
    middle_x: Real
    middle_y: Real


def tables(layout: Layout) -> Tables:
    model = layout.model
    modes, lenses = np.zeros((model.nsite, 10)), np.zeros((model.nsite, 4))
    followed = model.site_body.copy()
    for site in np.flatnonzero(model.site_camera >= 0):
        camera = model.site_camera[site]
        mode, size = model.camera_mode[camera], model.camera_resolution[camera]
        flags = mode.startswith("track"), mode.startswith("target"), mode.endswith("com")
        modes[site] = *flags, *model.camera_home[camera]
        followed[site] = model.camera_target[camera] if flags[1] else followed[site]
        across, high = model.camera_view[camera]
        if model.camera_types[camera] == "orthographic" and not across:
            high = 2 * math.tan(math.radians(high) / 2)  # MuJoCo takes its height for degrees
        lenses[site] = size[0] / across if across else size[1] / high, size[1] / high, *size / 2
    return {"site_mode": modes, "site_lens": lenses, "site_followed": followed}


class Sites:
    def __init__(self, world: World, kinematics: Kinematics | None = None) -> None:
        """By default at the world's own state."""
        self._world, self._kinematics = world, kinematics or world.kinematics
        self._matter = (
            subtree_matter(world, kinematics) if world.features.has_tracking_cameras else None
        )

    def frame(self, site: Index) -> Frame:
        """A site's frame. A tracking camera has its body's velocity at the point where it is."""
        kinematics = self._kinematics
        fixed = Frame.of(self._world, site, kinematics)
        if self._matter is None:
            return fixed
        mode, body = table("site_mode", _Mode)[site], table("site_followed", Index)[site]
        origin = kinematics.position[self._world.rigid_bodies.of_body[body]]
        origin += kinematics.arm(body, ZERO)
        anchor = where(mode.is_of_com > 0, self._matter[body].position, origin)
        facing = Pose(fixed.pose.position, _looking_back(fixed.pose.position - anchor))
        tracking = Pose(anchor + mode.home.position, mode.home.rotation)
        pose = where(mode.tracks > 0, tracking, where(mode.faces > 0, facing, fixed.pose))
        shift = pose.position - fixed.pose.position
        return Frame(pose, fixed.arm + shift, fixed.motion.at(shift))

    def project(self, site: Index, camera: Index) -> tuple[Real, Real]:
        """Where a site appears in a camera's picture, in pixels from the top left corner."""
        eye, lens = self.frame(camera), table("site_lens", _Lens)[camera]
        x, y, z = eye.own(self.frame(site).pose.position - eye.pose.position)
        z = where(z < 0, -1, 1) * maximum(abs(z), _NEAREST)
        return lens.middle_x - lens.focal_x * x / z, lens.middle_y + lens.focal_y * y / z


def _looking_back(back: Vec3) -> Quat:
    """The rotation whose z axis is along `back`, and whose x axis is level."""
    level = Vec3.of(back.x, back.y, 0).length
    is_upright = level < 1e-14
    heading = atan2(where(is_upright, 0, back.x), where(is_upright, 1, -back.y))
    return Quat.about(AXES[2], heading) * Quat.about(AXES[0], atan2(level, back.z))

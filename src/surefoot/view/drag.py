"""`Drag`: the spring and damper between a body and the user's pointer."""

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.geometry.pose import Pose, multiply, normalised, rotation_vector, skew, turn_about
from surefoot.model.analysis.tendons import dof_axes, moving_dofs
from surefoot.model.default_pose import body_trees, frames, spatial_inertia
from surefoot.model.model import Model
from surefoot.view.deformables import particle_bodies
from surefoot.view.frames import Frame

_FREQUENCY = 10.0  # rad/s, of the spring with the mass that it feels, as in MuJoCo's viewer
_MAX_PHASE = 0.2  # rad in a period. The force is held for one, so a faster spring would ring.
_MAX_TWIST = 3.0  # rad; beyond π the spring would turn the body the other way
_PATCH = 0.3  # of a cloth's or a solid's width: how far the pull is spread
_PATCH_GAIN = 3.0  # so that the patch also lifts what hangs from it. More would ring.


class Drag:
    """It pulls a point of a body towards `target`, or twists the body as if it were a trackball."""

    def __init__(
        self, model: Model, frame: Frame, body: int, point: Floats, eye: Floats | None = None
    ) -> None:
        """`point` is where the body is grabbed, in the world. `eye`, the camera, makes it twist."""
        self._model, self.body, self.target = model, body, point
        self._grabbed, self._eye, self._first = point, eye, frame.pose(body)
        self._anchor = self._first.inverse.apply(point)
        self._last, self._last_time = self._first, frame.time
        self._patch = _patch_masses(model, frame, body)
        mobility = Mobility(model, frame.q)
        inverse = mobility.inverse_inertia(body, self._anchor)
        trace = np.trace(inverse[:3, :3] if eye is None else inverse[3:, 3:])
        self._inertia = 3 / trace if trace > 1e-12 else 0.0  # kg, or kg m² for a twist

    def forces(self, poses: Floats, time: float) -> Floats:
        """(nbody, 6), as `step` takes them, for a period as long as that since the last call."""
        pose, elapsed = Pose(poses[self.body, :3], poses[self.body, 3:]), time - self._last_time
        last, self._last, self._last_time = self._last, pose, time
        forces = np.zeros((self._model.nbody, 6))
        if elapsed <= 0:
            return forces
        frequency = min(_FREQUENCY, _MAX_PHASE / elapsed)
        if self._eye is None:
            point = pose.apply(self._anchor)
            error, travel = self.target - point, point - last.apply(self._anchor)
        else:
            error = _turn(pose.rotation, self._twisted())
            travel = _turn(last.rotation, pose.rotation)
        acceleration = frequency**2 * error - frequency * travel / elapsed
        if self._eye is not None:
            forces[self.body, 3:] = self._inertia * acceleration
        elif self._patch.any():
            forces[:, :3] = np.outer(_PATCH_GAIN * self._patch, acceleration)
        else:
            arm = pose.matrix @ (self._anchor - self._model.body_com[self.body])
            forces[self.body] = self._inertia * np.r_[acceleration, np.cross(arm, acceleration)]
        return forces

    def _twisted(self) -> Floats:
        """A drag across a tenth of the camera's distance asks for 1 rad."""
        assert self._eye is not None
        back = self._eye - self._grabbed
        turn = 10 * np.cross(back, self.target - self._grabbed) / max(float(back @ back), 1e-12)
        angle = min(float(np.linalg.norm(turn)), _MAX_TWIST)
        return multiply(turn_about(normalised(turn), angle), self._first.rotation)


class Mobility:
    """How the bodies accelerate under a force at one pose, ignoring contacts and constraints."""

    def __init__(self, model: Model, q: Floats) -> None:
        self._model, self._trees, self._moves = model, body_trees(model), moving_dofs(model)
        self._poses, joint_frames = frames(model, q.astype(float))
        self._axes = dof_axes(model, joint_frames)

    def inverse_inertia(self, body: int, anchor: Floats) -> Floats:
        """J M⁻¹ Jᵀ, (6, 6), for a force and then a torque at a point in the body's frame."""
        dofs, mass = self._mass_matrix(self._trees[body])
        jacobian = self._jacobian(body, anchor, dofs)
        return np.asarray(jacobian @ np.linalg.solve(mass, jacobian.T))

    def acceleration(self, forces: Floats) -> Floats:
        """What `forces`, (nbody, 6), add to dv/dt."""
        found, pushed = np.zeros(self._model.nv), np.flatnonzero(forces.any(axis=1))
        for body in pushed.tolist():
            dofs, mass = self._mass_matrix(self._trees[body])
            jacobian = self._jacobian(body, self._model.body_com[body], dofs)
            found[dofs] += np.linalg.solve(mass, forces[body] @ jacobian)
        return found

    def _jacobian(self, body: int, anchor: Floats, dofs: Integers) -> Floats:
        spin, slide = np.vsplit(self._axes[dofs].T * self._moves[body, dofs], 2)
        return np.asarray(np.r_[slide - skew(self._poses[body].apply(anchor)) @ spin, spin])

    def _mass_matrix(self, tree: int) -> tuple[Integers, Floats]:
        model, bodies = self._model, np.flatnonzero(self._trees == tree)
        dofs = np.flatnonzero(self._moves[bodies].any(axis=0))
        mass = np.diag(model.joint_armature[dofs])
        for body in bodies.tolist():
            pose, axes = self._poses[body], self._axes[dofs].T * self._moves[body, dofs]
            inertia = spatial_inertia(model, body, pose, pose.apply(model.body_com[body]))
            mass += axes.T @ inertia @ axes
        return dofs, mass


def _turn(start: Floats, end: Floats) -> Floats:
    """The rotation vector, in world axes, from one quaternion to another."""
    return rotation_vector(multiply(end, start * [1, -1, -1, -1]))


def _patch_masses(model: Model, frame: Frame, body: int) -> Floats:
    """(nbody,): the masses round a vertex of a cloth or a solid. One alone could lift nothing."""
    masses, particles = np.zeros(model.nbody), particle_bodies(model)
    if body in particles:
        owner = model.vertex_deformable[model.vertex_body == body][0]
        bodies = np.intersect1d(model.vertex_body[model.vertex_deformable == owner], particles)
        offsets = frame.poses[bodies, :3] - frame.poses[body, :3]
        spread = _PATCH * np.linalg.norm(np.ptp(offsets, axis=0)) or 1.0
        masses[bodies] = model.body_mass[bodies] * np.exp(-((offsets / spread) ** 2).sum(axis=1))
    return masses

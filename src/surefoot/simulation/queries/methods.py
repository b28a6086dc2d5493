"""The methods of `Simulator` that ask about a state, and make no later one."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefoot import checks
from surefoot.errors import ArgumentError
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.calls import Params, Stepwise
from surefoot.simulation.engine import Engine
from surefoot.simulation.entry import entry_point
from surefoot.simulation.kernels.quantities import Quantity
from surefoot.simulation.queries import pictures, rays, rigid_body
from surefoot.simulation.queries.contacts import Contacts, list_contacts
from surefoot.simulation.queries.evaluation import ANSWER, Evaluation, Input, ask, check_inputs
from surefoot.simulation.queries.inverse_kinematics import inverse_kinematics
from surefoot.simulation.queries.linearization import linearize
from surefoot.simulation.state import State


class InstantQueries:
    engine: Engine

    @entry_point
    def acceleration(
        self, state: State, ctrl: AnyArray = None, *, params: Params = None
    ) -> AnyArray:
        """Compute dv/dt in continuous time, without contact, limits or constraints.

        Args:
            state: The worlds.
            ctrl: (worlds, nu) or (nu,), in each actuator's own unit. The default is zero.
            params: As for `step`.

        Returns:
            (worlds, nv), in m/s² and rad/s².
        """
        nu, nv = self.engine.model.nu, self.engine.model.nv
        given = "ctrl", np.zeros(nu) if ctrl is None else ctrl, (nu,)
        return self._evaluate(rigid_body.SmoothAcceleration(), (nv,), state, params, given)

    @entry_point
    def inverse_dynamics(
        self, state: State, acceleration: AnyArray, *, params: Params = None
    ) -> AnyArray:
        """Compute M a + bias: the generalised forces, besides gravity, that give an acceleration.

        Args:
            state: The worlds.
            acceleration: (worlds, nv) or (nv,), in m/s² and rad/s².
            params: As for `step`.

        Returns:
            (worlds, nv), in N and N·m.
        """
        given = "acceleration", acceleration, (nv := self.engine.model.nv,)
        return self._evaluate(rigid_body.InverseDynamics(), (nv,), state, params, given)

    @entry_point
    def body_poses(self, state: State, *, params: Params = None) -> AnyArray:
        """Compute each body's frame in the world.

        Args:
            state: The worlds.
            params: As for `step`.

        Returns:
            (worlds, nbody, 7): a position in m, and then a quaternion (w, x, y, z).
        """
        return self._evaluate(rigid_body.BodyPoses(), (self.engine.model.nbody, 7), state, params)

    @entry_point
    def mass_matrix(self, state: State, *, params: Params = None) -> AnyArray:
        """Compute the mass matrix M, with the armature.

        Args:
            state: The worlds.
            params: As for `step`.

        Returns:
            (worlds, nv, nv), in kg, kg·m and kg·m².
        """
        return self._evaluate(rigid_body.MassMatrix(), (self.engine.model.nv,) * 2, state, params)

    @entry_point
    def body_jacobian(
        self, state: State, body: str, point: AnyArray = (0, 0, 0), *, params: Params = None
    ) -> AnyArray:
        """Compute the Jacobian from v to the motion of a point of a body, in world axes.

        Args:
            state: The worlds.
            body: The body's name.
            point: (3,) or (worlds, 3), in m, in the body's frame.
            params: As for `step`.

        Returns:
            (worlds, 6, nv). Rows 0 to 2 give the point's velocity in m/s, and rows 3 to 5 the
            body's angular velocity in rad/s.
        """
        names, shape = self.engine.model.body_names, (6, self.engine.model.nv)
        number = names.index(checks.one_of("body", body, names))
        given = "point", point, (3,)
        return self._evaluate(rigid_body.PointJacobian(), shape, state, params, given, number)

    @entry_point
    def contacts(
        self,
        state: State,
        ctrl: AnyArray = None,
        *,
        margin: float = 0.0,
        size: int | None = None,
        params: Params = None,
        forces: AnyArray = None,
    ) -> Contacts:
        """List the points at which shapes that may touch overlap, or are near, with their forces.

        Args:
            state: The worlds.
            ctrl: (worlds, nu) or (nu,): as for `step`. Only the forces depend on it.
            margin: The widest gap that counts, in m.
            size: Gives each world so many rows, as `jax.jit` needs. Too few is an error.
            params: As for `step`.
            forces: As for `step`.

        Returns:
            One row for each point, in the order of the worlds.
        """
        if isinstance(ctrl, float | int):
            raise ArgumentError("ctrl must be an array of controls; give a margin as margin=")
        size = None if size is None else checks.whole("size", size, 1)
        margin = checks.non_negative("margin", margin)
        return list_contacts(self.engine, state, Stepwise(ctrl, forces), margin, size, params)

    @entry_point
    def inverse_kinematics(
        self,
        state: State,
        targets: Mapping[str, AnyArray],
        *,
        joints: Iterable[str] | None = None,
        tolerance: float = 1e-5,
        restarts: int = 32,
        params: Params = None,
    ) -> State:
        """Find positions, within the joints' limits, that put some frames at their targets.

        Args:
            state: Where to start. A single world is repeated to suit the targets.
            targets: By the names of sites or bodies, in the world's frame. Each is (7,): a position
                in m and a quaternion (w, x, y, z); or only (3,) or (4,) of those. It may have a
                worlds axis in front.
            joints: The names of those that may move. By default all may.
            tolerance: The error at which the targets are reached, in m and rad.
            restarts: How many other starts to try, if that from `state` does not reach them.
            params: As for `step`.

        Returns:
            The state with the new q. Where no start reaches the targets, that is as near as the
            best one came. Its outputs `position_error` and `rotation_error` are (worlds,
            targets), in m and rad.
        """
        return inverse_kinematics(self.engine, state, targets, joints, tolerance, restarts, params)

    @entry_point
    def linearize(
        self,
        state: State,
        ctrl: AnyArray = None,
        substeps: int = 1,
        *,
        params: Params = None,
        forces: AnyArray = None,
        mocap: AnyArray = None,
        active: AnyArray = None,
        outputs: Iterable[str] = (),
    ) -> Any:
        """Linearise `step`, so that δx' = A δx + B δctrl, and δy = C δx + D δctrl for its outputs.

        δx is (δq, δv, δact), with δq in the coordinates of v, so it has n = 2 nv + na entries.

        Args:
            state: The worlds to start from. A single world is repeated to suit the other inputs.
            ctrl: (worlds, nu) or (nu,), in each actuator's own unit. The default is zero.
            substeps: For how many steps of `dt` the control is held. With 0 the outputs are those
                of `measure`.
            params: As for `step`.
            forces: As for `step`. Like the next two, they are held constant.
            mocap: As for `step`.
            active: As for `step`.
            outputs: The names of those whose Jacobians are wanted.

        Returns:
            `A`, (worlds, n, n), and `B`, (worlds, n, nu). If there are outputs, `C` and `D` follow.
            They map names to (worlds, ..., n) and (worlds, ..., nu). A flagged world's are zero.
        """
        inputs = Stepwise(ctrl, forces, mocap, active)
        return linearize(self.engine, state, inputs, substeps, params, outputs)

    @entry_point
    def cast_rays(
        self, state: State, origins: ArrayLike, directions: ArrayLike, *, params: Params = None
    ) -> rays.Hits:
        """Find the first shape that each ray meets.

        Args:
            state: The worlds.
            origins: (worlds, rays, 3), (rays, 3) or (3,), in m, in the world's frame.
            directions: Likewise. They need not be unit vectors, but must not be zero.
            params: As for `step`.

        Returns:
            The hits, whose arrays are (worlds, rays, ...).
        """
        return rays.cast_rays(self.engine, state, origins, directions, params)

    @entry_point
    def render(
        self,
        state: State,
        world: int = 0,
        camera: pictures.Camera | str | None = None,
        *,
        shapes: str = "visual",
        params: Params = None,
    ) -> NDArray[np.uint8]:
        """Draw one world.

        Args:
            state: The worlds.
            world: The number of the one to draw.
            camera: The view, or the name of one of the model's cameras. The default is `Camera()`.
            shapes: "visual" draws a body's visuals if it has any, and "collision" its shapes.
            params: As for `step`.

        Returns:
            (height, width, 3) bytes of red, green and blue.
        """
        camera = pictures.Camera() if camera is None else camera
        return pictures.render(self.engine, state, world, camera, params, shapes)

    def _evaluate(
        self,
        quantity: Quantity,
        shape: tuple[int, ...],
        state: State,
        params: Params,
        vector: Input | None = None,
        *constants: float,
    ) -> AnyArray:
        given, is_squeezed = check_inputs(self.engine, state, params, *filter(None, [vector]))
        found = ask(self.engine, Evaluation(self.engine, quantity, shape, constants), given)[ANSWER]
        return found[0] if is_squeezed else found

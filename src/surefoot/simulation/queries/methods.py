"""The methods of `Simulator` that look at one instant and take no step."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefoot import checks
from surefoot.errors import ArgumentError
from surefoot.runtime.launcher import MAX_CONTACTS, NO_OVERRIDES
from surefoot.simulation import arrays, calls
from surefoot.simulation.arrays import AnyArray, Reals
from surefoot.simulation.calls import Params
from surefoot.simulation.engine import Engine
from surefoot.simulation.entry import entry_point
from surefoot.simulation.kernels import queries
from surefoot.simulation.queries import sight
from surefoot.simulation.queries.instant import Contacts, Poses, Query, ask
from surefoot.simulation.state import State


class InstantQueries:
    engine: Engine

    @entry_point
    def acceleration(self, state: State, ctrl: AnyArray = None, *, params: Params = None) -> Reals:
        """Compute dv/dt in continuous time, without contact, limits or constraints.

        Args:
            state: The worlds.
            ctrl: (worlds, nu) or (nu,), in each actuator's own unit. The default is zero.
            params: As for `step`.

        Returns:
            (worlds, nv), in m/s² and rad/s².
        """
        nu, nv = self.engine.model.nu, self.engine.model.nv
        given = "ctrl", np.zeros(nu) if ctrl is None else ctrl, nu
        return ask(self.engine, state, params, Query(queries.acceleration, (nv,), given))

    @entry_point
    def inverse_dynamics(
        self, state: State, acceleration: AnyArray, *, params: Params = None
    ) -> Reals:
        """Compute M a + bias: the generalised forces, besides gravity, that give an acceleration.

        Args:
            state: The worlds.
            acceleration: (worlds, nv) or (nv,), in m/s² and rad/s².
            params: As for `step`.

        Returns:
            (worlds, nv), in N and N·m.
        """
        given = "acceleration", acceleration, (nv := self.engine.model.nv)
        return ask(self.engine, state, params, Query(queries.inverse_dynamics, (nv,), given))

    @entry_point
    def body_poses(self, state: State, *, params: Params = None) -> AnyArray:
        """Compute each body's frame in the world. It is differentiable in PyTorch and JAX.

        Args:
            state: The worlds.
            params: As for `step`.

        Returns:
            (worlds, nbody, 7): a position in m, and then a quaternion (w, x, y, z).
        """
        engine, entry = self.engine, (self.engine.model.nbody, 7)
        given = calls.check_start(engine, state, params)
        calls.require_memory_for(engine, given, "poses", entry)
        if (library := arrays.library_of(given.values())) == "numpy":
            poses = Poses(engine).answer(given)["poses"]
        else:
            poses = arrays.bridge(library).query(engine, Poses(engine), given)["poses"]
        return poses[0] if calls.is_squeezed(engine, state, given) else poses

    @entry_point
    def mass_matrix(self, state: State, *, params: Params = None) -> Reals:
        """Compute the mass matrix M, with the armature.

        Args:
            state: The worlds.
            params: As for `step`.

        Returns:
            (worlds, nv, nv), in kg, kg·m and kg·m².
        """
        return ask(
            self.engine, state, params, Query(queries.mass_matrix, (self.engine.model.nv,) * 2)
        )

    @entry_point
    def body_jacobian(
        self, state: State, body: str, point: ArrayLike = (0, 0, 0), *, params: Params = None
    ) -> Reals:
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
        given = "point", point, 3
        return ask(self.engine, state, params, Query(queries.body_jacobian, shape, given, number))

    @entry_point
    def contacts(self, state: State, margin: float = 0.0, *, params: Params = None) -> Contacts:
        """List the points at which shapes that may touch overlap, or are near.

        Args:
            state: The worlds.
            margin: The widest gap that counts, in m.
            params: As for `step`.

        Returns:
            One row for each point, in the order of the worlds.
        """
        engine, margin = self.engine, checks.non_negative("margin", margin)
        while True:
            capacity, with_planes = engine.contact_capacity, engine.tables(NO_OVERRIDES)["contacts"]
            shape = 1 + int(with_planes or 0) + capacity, queries.CONTACT_COLUMNS
            query = Query(queries.contacts, shape, ("margin", [margin], 1), capacity)
            if not (rows := ask(engine, state, params, query))[:, 0, 0].any():
                break
            if not engine.grow_contact_capacity(capacity):
                raise ArgumentError(
                    f"a world has more than {MAX_CONTACTS:,} contacts within margin"
                )
        world, row = np.nonzero((rows[..., 0] > 0) & (-rows[..., 3] <= margin))
        _, shapes, depth, position, normal = np.split(rows[world, row], [1, 3, 4, 7], axis=1)
        normal = np.where(shapes[:, :1] < shapes[:, 1:], normal, -normal)
        return Contacts(world, np.sort(shapes).astype(np.int64), -depth[:, 0], position, normal)

    @entry_point
    def cast_rays(
        self, state: State, origins: ArrayLike, directions: ArrayLike, *, params: Params = None
    ) -> sight.Hits:
        """Find the first shape that each ray meets.

        Args:
            state: The worlds.
            origins: (worlds, rays, 3), (rays, 3) or (3,), in m, in the world's frame.
            directions: Likewise. They need not be unit vectors, but must not be zero.
            params: As for `step`.

        Returns:
            The hits, whose arrays are (worlds, rays, ...).
        """
        return sight.cast_rays(self.engine, state, origins, directions, params)

    @entry_point
    def render(
        self,
        state: State,
        world: int = 0,
        camera: sight.Camera | None = None,
        *,
        params: Params = None,
    ) -> NDArray[np.uint8]:
        """Draw one world's collision shapes.

        Args:
            state: The worlds.
            world: The number of the one to draw.
            camera: The view. The default is `Camera()`.
            params: As for `step`.

        Returns:
            (height, width, 3) bytes of red, green and blue.
        """
        camera = sight.Camera() if camera is None else camera
        return sight.render(self.engine, state, world, camera, params)

"""`Simulator`: the public interface to the kernels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from surefoot import checks
from surefoot.compiler import Device, Precision, in_default_mode
from surefoot.compiler.cpu.threads import MAX_THREADS, available_cores
from surefoot.errors import ArgumentError
from surefoot.files import PathLike, as_path
from surefoot.memory import require_memory
from surefoot.model.analysis.default_pose import require_inertia
from surefoot.model.model import Model
from surefoot.simulation import arrays, calls, settings
from surefoot.simulation.arrays import AnyArray, Reals
from surefoot.simulation.devices import find_device
from surefoot.simulation.engine import Engine
from surefoot.simulation.entry import entry_point
from surefoot.simulation.failures.reporting import run_and_report
from surefoot.simulation.functions import BodyView, Functions, WorldView
from surefoot.simulation.kernels import queries
from surefoot.simulation.queries import poses, sight
from surefoot.simulation.queries.contacts import Contacts, find_contacts
from surefoot.simulation.queries.instant import Query, ask
from surefoot.simulation.quick_step import QuickSteps
from surefoot.simulation.rollout import Rollout
from surefoot.simulation.state import FIELDS, MOTION, Path, State, at_rest
from surefoot.simulation.tangent import Linearization, linearize
from surefoot.simulation.tape import Tape

Params: TypeAlias = Mapping[str, AnyArray] | None

DEFAULT_DT = 0.005  # s


class Simulator:
    """Steps a batch of worlds of one model. It holds no state, so threads can share it.

    Args:
        dt: The length of a step, in s; by default the model's `timestep`, or else 5 ms.
        dtype: "float32" or "float64".
        device: "cpu", or "cuda" or "cuda:N" for an NVIDIA GPU. It changes no result.
        threads: How many to use; by default one for each core. It changes no result.
        tolerance: Of the solver, in m/s; by default one that suits `dtype`.
        creep_speed: The slip at which friction is 71% of its bound, in m/s or rad/s.
        softness: Divides the stiffness of all contacts, and of joints' and tendons' stops.
        on_failure: "flag" warns of a world that fails and goes on; "raise" raises `WorldError`.
        failure_folder: Where to save each failure, for `surefoot replay`.
        controller: `controller(world)` returns the actuators' controls, once for each control.
        force_field: `force_field(world, body)` returns the force on any body's centre of mass.
        cost: `cost(world)` returns a number after each control, which becomes `path.cost`.
        user_params: Arrays that those functions read from `world.params`, with their defaults.
    """

    @entry_point
    @in_default_mode
    def __init__(
        self,
        model: Model,
        dt: float | None = None,
        dtype: DTypeLike = "float32",
        device: str | Device = "cpu",
        threads: int | None = None,
        tolerance: float | None = None,
        *,
        creep_speed: float | None = None,
        softness: float = 1.0,
        on_failure: str = "flag",
        failure_folder: PathLike | None = None,
        controller: Callable[[WorldView], Any] | None = None,
        force_field: Callable[[WorldView, BodyView], Any] | None = None,
        cost: Callable[[WorldView], Any] | None = None,
        user_params: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise ArgumentError(f"model must come from load or build, not {type(model).__name__}")
        require_inertia(model)
        precision, own = settings.precision(dtype), settings.user_params(user_params)
        dt = (model.timestep or DEFAULT_DT) if dt is None else dt
        if not 1e-9 <= checks.positive("dt", dt) <= 1e3:
            raise ArgumentError(f"dt must be between 1e-9 and 1e3 s, not {dt}")
        shapes = {name: value.shape for name, value in own.items()}
        self._default_q = tuple(model.default_q.tolist())
        threads = available_cores() if threads is None else threads
        folder = None if failure_folder is None else as_path("failure_folder", failure_folder)
        self.engine = Engine(
            model,
            float(dt),
            precision,
            device=find_device(device),
            threads=checks.whole("threads", threads, 1, MAX_THREADS),
            tolerance=settings.tolerance(tolerance, precision),
            on_failure=checks.one_of("on_failure", on_failure, ["flag", "raise"]),
            failure_folder=folder and folder.absolute(),
            traced={
                each: Functions.trace(model, each, shapes, controller, force_field, cost)
                for each in dict.fromkeys([precision, Precision.FLOAT64])
            },
            user_params=own,
            **settings.smoothing(creep_speed, softness),
        )
        self._quick_steps = QuickSteps(self.engine)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        find_device(self.engine.device)  # this may be another machine

    @property
    def model(self) -> Model:
        return self.engine.model

    @property
    def dt(self) -> float:
        return self.engine.dt

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.engine.dtype

    @property
    def threads(self) -> int:
        return self.engine.threads

    @property
    def lanes(self) -> int:
        """How many worlds run together in each vector instruction, or in a GPU's warp."""
        return self.engine.device.lanes(self.engine.precision)

    @property
    def tolerance(self) -> float:
        return self.engine.tolerance

    @property
    def creep_speed(self) -> float:
        return self.engine.creep_speed

    @property
    def softness(self) -> float:
        return self.engine.softness

    @entry_point
    @in_default_mode
    def state(
        self,
        worlds: int | None = None,
        q: AnyArray = None,
        v: AnyArray = None,
        *,
        act: AnyArray = None,
        keyframe: str | None = None,
    ) -> State:
        """Worlds at `q`, `v` and `act`, each one row for all or a row for each.

        What is left out is that of the `keyframe`, or else of the default pose at rest. `worlds`
        defaults to the number of rows, or 1.
        """
        stated = zip(MOTION, (q, v, act), strict=True)
        given = {name: arrays.as_array(name, value) for name, value in stated if value is not None}
        if keyframe is not None:
            names = self.model.keyframe_names
            row = names.index(checks.one_of("keyframe", keyframe, names))
            given = {n: getattr(self.model, f"keyframe_{n}")[row] for n in MOTION} | given
        if worlds is None:
            worlds = next((len(array) for array in given.values() if array.ndim == 2), 1)
        worlds, model = checks.whole("worlds", worlds, 1), self.model
        each = 2 * (2 * model.nq + model.nv + model.na) * self.dtype.itemsize + 12
        require_memory(f"a state of {worlds:,} worlds", worlds * each)
        default_q = np.tile(model.default_q.astype(self.dtype), (worlds, 1))
        return at_rest(model, default_q).replace(**given)

    def step(
        self,
        state: State,
        ctrl: AnyArray = None,
        substeps: int = 1,
        *,
        params: Params = None,
        forces: AnyArray = None,
    ) -> State:
        """The state after `ctrl`, (worlds, nu) or (nu,), has been held for `substeps` steps.

        `params` overrides parameters of the model, for all worlds or with one value for each.
        `forces`, (worlds, nbody, 6) or (nbody, 6), are a force through each body's centre of mass
        and then a torque, in world axes.
        """
        ctrl = np.zeros(self.model.nu, self.dtype) if ctrl is None else ctrl
        is_plain = forces is None and (params is None or (type(params) is dict and not params))
        if is_plain and (following := self._quick_steps.step(state, ctrl, substeps)):
            return following
        return self._step(state, ctrl, substeps, params, forces)

    @entry_point
    def _step(
        self, state: State, ctrl: AnyArray, substeps: int, params: Params, forces: AnyArray
    ) -> State:
        call, given = calls.check_step(self.engine, state, ctrl, substeps, params, forces)
        following = self._run(call, given, None).final
        if forces is None and not params and arrays.library_of(given.values()) == "numpy":
            self._quick_steps.prepare(call)
        return following

    @entry_point
    def rollout(
        self,
        state: State,
        ctrls: AnyArray,
        substeps: int = 1,
        *,
        params: Params = None,
        forces: AnyArray = None,
        outputs: Iterable[str] = (),
        keep: str = "all",
        memory_budget: int | None = None,
    ) -> Path:
        """`step` through `ctrls`, (T, worlds, nu) or (T, nu). `forces` have the same first axis.

        `outputs` names more arrays for the path. With `keep="final"` it has only those and the
        last state. `memory_budget` is as for `record`, if PyTorch or JAX takes a gradient.
        """
        call, given = calls.check_call(
            self.engine, state, ctrls, substeps, params, forces, outputs, keep
        )
        return self._run(call, given, settings.budget(memory_budget))

    @entry_point
    def record(
        self,
        state: State,
        ctrls: AnyArray,
        substeps: int = 1,
        *,
        params: Params = None,
        forces: AnyArray = None,
        outputs: Iterable[str] = (),
        keep: str = "all",
        memory_budget: int | None = None,
    ) -> tuple[Path, Tape]:
        """`rollout` in NumPy, with a tape to take gradients through.

        A tape that would exceed `memory_budget` bytes, by default 512 MiB, keeps checkpoints
        instead and simulates again from them. The gradient has the same bits either way.
        """
        call, given = calls.check_call(
            self.engine, state, ctrls, substeps, params, forces, outputs, keep
        )
        given = calls.constants(given)
        rollout = Rollout(self.engine, call, given, recording=True)
        results = run_and_report(rollout, given, settings.budget(memory_budget))
        return self._path(results), Tape(rollout)

    @entry_point
    def linearize(
        self, state: State, ctrl: AnyArray = None, substeps: int = 1, *, params: Params = None
    ) -> Linearization:
        """A and B of `step`, for a change (δq, δv, δact) with δq in the coordinates of v.

        A flagged world passes no gradient, so its matrices are zero.
        """
        ctrl = np.zeros(self.model.nu, self.dtype) if ctrl is None else ctrl
        call, given = calls.check_step(self.engine, state, ctrl, substeps, params, None)
        return linearize(self.engine, call, given)

    @entry_point
    def acceleration(self, state: State, ctrl: AnyArray = None, *, params: Params = None) -> Reals:
        """dv/dt in continuous time, (worlds, nv), without contact, limits or constraints."""
        nu, nv = self.model.nu, self.model.nv
        given = "ctrl", np.zeros(nu) if ctrl is None else ctrl, nu
        return ask(self.engine, state, params, Query(queries.acceleration, (nv,), given))

    @entry_point
    def inverse_dynamics(
        self, state: State, acceleration: AnyArray, *, params: Params = None
    ) -> Reals:
        """M a + bias, (worlds, nv): the forces, besides gravity, that give `acceleration`."""
        given = "acceleration", acceleration, (nv := self.model.nv)
        return ask(self.engine, state, params, Query(queries.inverse_dynamics, (nv,), given))

    @entry_point
    def body_poses(self, state: State, *, params: Params = None) -> AnyArray:
        """(worlds, nbody, 7): each body's position in the world, and then its quaternion.

        Like `step`, it is differentiable in PyTorch and JAX.
        """
        return poses.body_poses(self.engine, state, params)

    @entry_point
    def mass_matrix(self, state: State, *, params: Params = None) -> Reals:
        """(worlds, nv, nv), with the armature."""
        return ask(self.engine, state, params, Query(queries.mass_matrix, (self.model.nv,) * 2))

    @entry_point
    def body_jacobian(
        self, state: State, body: str, point: ArrayLike = (0, 0, 0), *, params: Params = None
    ) -> Reals:
        """(worlds, 6, nv): from v to the velocity of a body's `point`, then its angular velocity.

        `point` is in the body's frame, and the velocities are in world axes.
        """
        names, shape = self.model.body_names, (6, self.model.nv)
        number = names.index(checks.one_of("body", body, names))
        given = "point", point, 3
        return ask(self.engine, state, params, Query(queries.body_jacobian, shape, given, number))

    @entry_point
    def contacts(self, state: State, margin: float = 0.0, *, params: Params = None) -> Contacts:
        """The points at which shapes that may touch overlap, or are within `margin` m."""
        return find_contacts(self.engine, state, margin, params)

    @entry_point
    def cast_rays(
        self, state: State, origins: ArrayLike, directions: ArrayLike, *, params: Params = None
    ) -> sight.Hits:
        """The first shape that each ray meets. Both are (worlds, rays, 3), (rays, 3) or (3,)."""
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
        """A picture of one world's collision shapes, (height, width, 3)."""
        camera = sight.Camera() if camera is None else camera
        return sight.render(self.engine, state, world, camera, params)

    def _run(self, call: calls.Call, given: dict[str, AnyArray], budget: int | None) -> Path:
        library = arrays.library_of(given.values())
        if library != "numpy":
            return self._path(arrays.bridge(library).run(self.engine, call, given, budget))
        return self._path(run_and_report(Rollout(self.engine, call, given, recording=False), given))

    def _path(self, results: dict[str, AnyArray]) -> Path:
        final = {name: results.pop(f"final.{name}") for name in FIELDS}
        failures = results.pop("failures", ())
        if (readings := results.get("sensors")) is not None:
            results["sensors"] = calls.by_sensor(self.model, readings)
        return Path(State(**final, default_q=self._default_q, failures=failures), results)

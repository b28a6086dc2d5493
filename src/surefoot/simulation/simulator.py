"""`Simulator`: the public interface to the kernels."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from surefoot import checks
from surefoot.compiler import Device, Precision, in_default_mode
from surefoot.compiler.cpu.threads import available_cores
from surefoot.errors import ArgumentError
from surefoot.files import PathLike, as_path
from surefoot.memory import require_memory
from surefoot.model.default_pose import require_inertia
from surefoot.model.model import Model
from surefoot.model.types import DEFAULT_DT
from surefoot.physics.forces.laws import CREEP_SPEED
from surefoot.runtime.launcher import MAX_CONTACTS
from surefoot.simulation import arrays, calls, output_names, selection
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.calls import Params, Stepwise
from surefoot.simulation.devices import find_device
from surefoot.simulation.engine import DEFAULT_TOLERANCE, Engine, checked_user_params, precision_of
from surefoot.simulation.entry import entry_point
from surefoot.simulation.failures.reporting import run_and_report
from surefoot.simulation.functions import BodyView, Functions, WorldView
from surefoot.simulation.held import HeldLayout, as_numbers
from surefoot.simulation.outputs import NAMED_OUTPUTS, Outputs, by_name
from surefoot.simulation.queries.methods import InstantQueries
from surefoot.simulation.quick_step import QuickSteps
from surefoot.simulation.rollout import Rollout
from surefoot.simulation.state import CARRIED, FIELDS, Path, State, at_rest
from surefoot.simulation.tape import Tape

_Arrays: TypeAlias = dict[str, AnyArray]


class Simulator(InstantQueries):
    """Steps a batch of worlds of one model. It holds no state, so threads can share it.

    Args:
        model: From `load` or `Builder.build`.
        dt: The length of a step, in s; by default the model's `timestep`, or else 5 ms.
        dtype: "float32" or "float64".
        device: "cpu", or "cuda" or "cuda:N" for an NVIDIA GPU. It changes no result.
        threads: How many to use; by default one for each core. It changes no result.
        tolerance: Of the solver, in m/s; by default one that suits `dtype`.
        creep_speed: The slip at which friction is 71% of its bound, in m/s or rad/s.
        softness: Divides the stiffness of all contacts, and of joints' and tendons' stops.
        on_failure: "flag" warns of a world that fails and goes on; "raise" raises `WorldError`.
            "defer" is "flag", but a `step` on a GPU's tensors neither waits nor warns.
        contact_capacity: How many contacts each world has room for at first. The room grows by
            itself, except in a step that does not wait.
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
        contact_capacity: int | None = None,
        failure_folder: PathLike | None = None,
        controller: Callable[[WorldView], Any] | None = None,
        force_field: Callable[[WorldView, BodyView], Any] | None = None,
        cost: Callable[[WorldView], Any] | None = None,
        user_params: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise ArgumentError(f"model must come from load or build, not {type(model).__name__}")
        require_inertia(model)
        precision, own = precision_of(dtype), checked_user_params(user_params)
        shapes = {name: value.shape for name, value in own.items()}
        self._default_q, self._held_layout = tuple(model.default_q.tolist()), HeldLayout.of(model)
        folder = None if failure_folder is None else as_path("failure_folder", failure_folder)
        self.engine = Engine(
            model,
            (model.timestep or DEFAULT_DT) if dt is None else dt,
            precision,
            DEFAULT_TOLERANCE[precision] if tolerance is None else tolerance,
            find_device(device),
            available_cores() if threads is None else threads,
            CREEP_SPEED if creep_speed is None else creep_speed,
            softness,
            on_failure=on_failure,
            failure_folder=folder and folder.absolute(),
            traced={
                each: Functions.trace(model, each, shapes, controller, force_field, cost)
                for each in dict.fromkeys([precision, Precision.FLOAT64])
            },
            user_params=own,
        )
        if contact_capacity is not None:
            room = checks.whole("contact_capacity", contact_capacity, 1, MAX_CONTACTS)
            self.engine.contact_capacity = room
        self._quick_steps = QuickSteps(self.engine)

    @entry_point
    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        find_device(self.engine.device)  # this may be another machine

    @property
    def model(self) -> Model:
        """The model that is simulated."""
        return self.engine.model

    @property
    def dt(self) -> float:
        """The length of a step, in s."""
        return self.engine.dt

    @property
    def dtype(self) -> np.dtype[Any]:
        """The element type of states and results: float32 or float64."""
        return self.engine.dtype

    @property
    def threads(self) -> int:
        """How many threads a call may use on a CPU."""
        return self.engine.threads

    @property
    def lanes(self) -> int:
        """How many worlds run together in each vector instruction, or in a GPU's warp."""
        return self.engine.device.lanes(self.engine.precision)

    @property
    def tolerance(self) -> float:
        """The solver's tolerance, in m/s."""
        return self.engine.tolerance

    @property
    def creep_speed(self) -> float:
        """The slip at which friction is 71% of its bound, in m/s or rad/s."""
        return self.engine.creep_speed

    @property
    def softness(self) -> float:
        """What the stiffness of contacts and stops is divided by."""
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
        mocap: AnyArray = None,
        active: AnyArray = None,
        keyframe: str | None = None,
    ) -> State:
        """Make a batch of worlds at time zero.

        What is left out is that of the `keyframe`, or else of the default pose at rest.

        Args:
            worlds: How many. The default is the length of any worlds axis, or else 1.
            q: Positions, (worlds, nq) or (nq,), in m and rad. Quaternions are (w, x, y, z).
            v: Velocities, (worlds, nv) or (nv,), in m/s and rad/s.
            act: The actuators' own states, (worlds, na) or (na,).
            mocap: The mocap bodies' poses, (worlds, nmocap, 7) or (nmocap, 7).
            active: The constraints' switches, (worlds, nconstraint) or (nconstraint,).
            keyframe: The name of one of the model's keyframes.

        Returns:
            The new state.
        """
        stated = {"q": q, "v": v, "act": act, "mocap": mocap}
        given = {name: arrays.as_array(name, x) for name, x in stated.items() if x is not None}
        if keyframe is not None:
            names = self.model.keyframe_names
            row = names.index(checks.one_of("keyframe", keyframe, names))
            given = {n: getattr(self.model, f"keyframe_{n}")[row] for n in stated} | given
        if active is not None:
            given["active"] = arrays.as_array("active", as_numbers(active))
        if worlds is None:
            worlds = next((len(x) for n, x in given.items() if x.ndim == 2 + (n == "mocap")), 1)
        worlds, model = checks.whole("worlds", worlds, 1), self.model
        reals = sum(calls.entry_of(self.engine, name)[0] for name in CARRIED)
        each = 2 * reals * self.dtype.itemsize + 12  # bytes: two copies, the time and the status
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
        mocap: AnyArray = None,
        active: AnyArray = None,
        outputs: Iterable[str] = (),
    ) -> State:
        """Hold one control for some steps. It is differentiable in PyTorch and JAX.

        Args:
            state: The worlds to start from. A single world is repeated to suit the other inputs.
            ctrl: (worlds, nu) or (nu,), in each actuator's own unit. The default is zero.
            substeps: For how many steps of `dt` the control is held.
            params: Values that override the model's parameters for this call, by name. Each is one
                number, or has the parameter's shape, or has a worlds axis in front of that.
            forces: (worlds, nbody, 6) or (nbody, 6), in world axes: a force through each body's
                centre of mass in N, and then a torque in N·m.
            mocap: (worlds, nmocap, 7) or (nmocap, 7): the position in m and the quaternion that
                each mocap body moves to over the control. By default they stay.
            active: (worlds, nconstraint) or (nconstraint,): whether each constraint is on, or
                `LATCH`. The default is the state's.
            outputs: The names of arrays for the new state's `outputs`, such as "site_position" or
                "sensors". Each is (worlds, ...).

        Returns:
            The state `substeps` × `dt` later. A flagged world stays at its last healthy state.
        """
        given = state, (ctrl, forces, mocap, active), substeps, params, outputs, False
        return self._quick_steps.step(*given) or self._step(*given)  # type: ignore[no-any-return]

    def measure(
        self,
        state: State,
        ctrl: AnyArray = None,
        *,
        outputs: Iterable[str],
        params: Params = None,
        forces: AnyArray = None,
    ) -> Outputs:
        """Compute outputs at this instant, without a step. It is differentiable in PyTorch and JAX.

        Args:
            state: The worlds. A single world is repeated to suit the other inputs.
            ctrl: As for `step`. Only forces and accelerations depend on it.
            outputs: Their names, such as "sensors", "mass_matrix" or "site_jacobian:tcp".
            params: As for `step`.
            forces: As for `step`.

        Returns:
            The outputs, as attributes and by name. Each is (worlds, ...).
        """
        given = state, (ctrl, forces, None, None), 1, params, outputs, True
        return self._quick_steps.step(*given) or self._step(*given)  # type: ignore[no-any-return]

    @entry_point
    def _step(
        self,
        state: State,
        stepwise: tuple[AnyArray, ...],
        substeps: int,
        params: Params,
        outputs: Iterable[str],
        is_instant: bool,
    ) -> Any:
        """The next state, or an instant's outputs."""
        asked, inputs = output_names.as_list(outputs), Stepwise(*stepwise)
        if inputs.ctrl is None:
            inputs = inputs._replace(ctrl=np.zeros(self.model.nu, self.dtype))
        call, given = calls.check_step(
            self.engine, state, inputs, substeps, params, asked, is_instant=is_instant
        )
        is_squeezed = calls.is_squeezed(self.engine, state, given)
        if arrays.library_of(given.values()) == "numpy":
            self._quick_steps.prepare(call, given, asked, is_squeezed)
            if found := self._quick_steps.step(state, inputs, substeps, params, asked, is_instant):
                return found
        results = self._run(call, given, None)
        series = self._split_by_name({name: results[name][0] for name in asked})
        following = self._final(results, Outputs(**series))
        following = following.squeeze() if is_squeezed else following
        return following.outputs if is_instant else following

    @entry_point
    def rollout(
        self,
        state: State,
        ctrls: AnyArray,
        substeps: int = 1,
        *,
        params: Params = None,
        forces: AnyArray = None,
        mocap: AnyArray = None,
        active: AnyArray = None,
        outputs: Iterable[str] = (),
        keep: str = "all",
        memory_budget: int | None = None,
    ) -> Path:
        """Step through T controls. It is differentiable in PyTorch and JAX.

        Args:
            state: The worlds to start from. A single world is repeated to suit the other inputs.
            ctrls: (T, worlds, nu) or (T, nu), in each actuator's own unit.
            substeps: For how many steps of `dt` each control is held.
            params: As for `step`.
            forces: (T, worlds, nbody, 6) or (T, nbody, 6), each row as for `step`.
            mocap: (T, worlds, nmocap, 7) or (T, nmocap, 7), likewise.
            active: (T, worlds, nconstraint) or (T, nconstraint), likewise.
            outputs: The names of more arrays for the path, such as "energy" or "contact_force".
            keep: "all" keeps q, v and act after each control. "final" keeps only the last state and
                the outputs.
            memory_budget: As for `record`, if PyTorch or JAX takes a gradient.

        Returns:
            The path, whose arrays are (T, worlds, ...).
        """
        inputs = Stepwise(ctrls, forces, mocap, active)
        call, given = calls.check_call(self.engine, state, inputs, substeps, params, outputs, keep)
        path = self._path(self._run(call, given, calls.checked_budget(memory_budget)))
        if calls.is_squeezed(self.engine, state, given):
            return Path(path.final.squeeze(), selection.indexed(path.series, np.s_[:, 0]))
        return path

    @entry_point
    def record(
        self,
        state: State,
        ctrls: AnyArray,
        substeps: int = 1,
        *,
        params: Params = None,
        forces: AnyArray = None,
        mocap: AnyArray = None,
        active: AnyArray = None,
        outputs: Iterable[str] = (),
        keep: str = "all",
        memory_budget: int | None = None,
    ) -> tuple[Path, Tape]:
        """Run a `rollout` in NumPy, and keep a tape to take gradients through.

        Args:
            state: The worlds to start from. A single world is repeated to suit the other inputs.
            ctrls: (T, worlds, nu) or (T, nu), in each actuator's own unit.
            substeps: For how many steps of `dt` each control is held.
            params: As for `step`.
            forces: (T, worlds, nbody, 6) or (T, nbody, 6), each row as for `step`.
            mocap: (T, worlds, nmocap, 7) or (T, nmocap, 7), likewise.
            active: (T, worlds, nconstraint) or (T, nconstraint), likewise.
            outputs: The names of more arrays for the path, such as "energy" or "contact_force".
            keep: "all" keeps q, v and act after each control. "final" keeps only the last state and
                the outputs.
            memory_budget: In bytes; by default 512 MiB. A tape that would exceed it keeps
                checkpoints instead, and simulates again from them. The gradient has the same bits
                either way.

        Returns:
            The path, whose arrays are (T, worlds, ...), and the tape.
        """
        inputs = Stepwise(ctrls, forces, mocap, active)
        call, given = calls.check_call(self.engine, state, inputs, substeps, params, outputs, keep)
        given = calls.constants(given)
        rollout = Rollout(self.engine, call, given, recording=True)
        results = run_and_report(rollout, given, calls.checked_budget(memory_budget))
        return self._path(results), Tape(rollout)

    def _run(self, call: calls.Call, given: _Arrays, budget: int | None) -> _Arrays:
        library = arrays.library_of(given.values())
        if library != "numpy":
            return dict(arrays.bridge(library).run(self.engine, call, given, budget))
        return run_and_report(Rollout(self.engine, call, given, recording=False), given)

    def _path(self, results: _Arrays) -> Path:
        if not self._held_layout.default:
            results.pop("held", None)
        return Path(self._final(results, Outputs()), self._split_by_name(results))

    def _final(self, results: _Arrays, outputs: Outputs) -> State:
        """Takes the last state out of `results`."""
        final = {name: results.pop(f"final.{name}") for name in FIELDS}
        failures = results.pop("failures", ())
        return State(
            **final,
            default_q=self._default_q,
            held_layout=self._held_layout,
            failures=failures,
            outputs=outputs,
        )

    def _split_by_name(self, series: _Arrays) -> _Arrays:
        return series | {n: by_name(self.model, n, series[n]) for n in NAMED_OUTPUTS if n in series}

"""`State`, and the `Path` of states that a rollout leaves."""

from __future__ import annotations

import dataclasses
import importlib
import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from surefoot import checks, tensors
from surefoot.compiler import Resident, in_default_mode
from surefoot.compiler.host_memory import HOST
from surefoot.errors import ArgumentError, MissingKeyError, unknown_name
from surefoot.files import PathLike, reading_archive, save_archive
from surefoot.model.model import Model
from surefoot.physics.world import World
from surefoot.runtime.status import Status
from surefoot.simulation import arrays, selection
from surefoot.simulation.arrays import AnyArray, Reals
from surefoot.simulation.entry import entry_point
from surefoot.simulation.held import HeldLayout, as_numbers
from surefoot.simulation.outputs import Outputs


class StateArrays(NamedTuple):
    """What the kernels carry from one step to the next. Each is (worlds, columns)."""

    q: Resident
    v: Resident
    act: Resident
    held: Resident
    q_remainder: Resident = None  # a path and a gradient have none

    def copy_into(self, world: World) -> None:
        """Inside a kernel: make these arrays the state of `world`."""
        for array, given in zip(StateArrays(**world.state), self, strict=True):
            array.copy_from(given)


CARRIED = StateArrays._fields
SIZES = dict(zip(CARRIED, ("nq", "nv", "na", "nheld", "nq"), strict=True))  # as kernels name them
MOTION = CARRIED[:4]  # the arrays that have gradients, and that a path keeps after each control
FIELDS = (*CARRIED, "time", "status")  # all the arrays of a `State`
_MAX_COPIES = 8  # of a failure, if an index repeats its world
_JAX_TREES = "surefoot.simulation.bridges.jax_trees"


def require_flags(name: str, status: AnyArray) -> None:
    """Refuse a status that needs a gradient. Integers never do, so they may be traced."""
    if arrays.library_of([status]) != "numpy" and "int" not in str(status.dtype):
        tensors.require_constant(name, status)


@dataclass(frozen=True, eq=False)
class State:
    """The complete state of a batch of worlds. `Simulator.state` makes one.

    A single world may lack the worlds axis, as it does under `vmap` or after `squeeze`.

    Attributes:
        q: Positions, (worlds, nq), in m and rad. Quaternions are (w, x, y, z).
        v: Velocities, (worlds, nv), in m/s and rad/s.
        act: (worlds, na): the states of the actuators that filter or integrate their control.
        held: (worlds, n): the last `mocap` and `active`, with the mocap bodies' velocities and the
            poses that have latched. Read it through those two attributes.
        q_remainder: (worlds, nq): what rounding has left out of q. It has no gradient.
        time: (worlds,), in s.
        status: (worlds,): each world's `Status` flags, which are 0 if it is healthy.
        default_q: (nq,): the pose that `reset` goes to.
        held_layout: What is in `held`, and what `reset` puts there.
        failures: A `Failure` for each of the first eight worlds that were flagged by the call that
            made this state. After a step that did not wait for its GPU, they are read when they are
            used, and worlds that earlier steps flagged are among them.
        outputs: Those that the `step` which made this state was asked for, as attributes. Each is
            (worlds, ...), and `sensors` maps each sensor's name to such an array.
    """

    q: AnyArray
    v: AnyArray
    act: AnyArray
    held: AnyArray
    q_remainder: AnyArray
    time: AnyArray
    status: AnyArray
    default_q: tuple[float, ...] = field(repr=False)
    held_layout: HeldLayout = field(repr=False)
    failures: Any = ()
    outputs: Outputs = field(default_factory=Outputs)

    def __post_init__(self) -> None:
        _register_with_jax()

    @property
    def worlds(self) -> int:
        """How many worlds there are."""
        return 1 if lacks_axis(self) else len(self.q)

    @property
    def mocap(self) -> AnyArray:
        """(worlds, nmocap, 7): each mocap body's position in m, and its quaternion."""
        return self.held_layout.mocap(self.held)

    @property
    def active(self) -> AnyArray:
        """(worlds, nconstraint): 0 where a constraint is off, 1 where it is on, or `LATCH`."""
        return self.held_layout.active(self.held)

    def squeeze(self) -> State:
        """Remove the worlds axis of a single world. Its steps and outputs then have none either.

        Returns:
            The new state.
        """
        if self.worlds != 1:
            raise ArgumentError(f"only one world can be squeezed, not {self.worlds:,}; index first")
        return self if lacks_axis(self) else _indexed(self, 0)

    def __getitem__(self, key: Any) -> State:
        """Some of the worlds, with their outputs and failures. The worlds axis stays."""
        if lacks_axis(self):
            return with_axis(self)[key]
        worlds = selection.chosen_worlds(key, self.worlds)
        fields = {name: selection.take(getattr(self, name), worlds) for name in FIELDS}
        failures = [
            dataclasses.replace(each, world=int(place))
            for each in (() if tensors.is_traced(worlds) else self._known_failures)
            for place in np.flatnonzero(worlds == each.world)[:_MAX_COPIES]
        ]
        outputs = Outputs(**selection.take(vars(self.outputs), worlds))
        return dataclasses.replace(self, **fields, failures=tuple(failures), outputs=outputs)

    @staticmethod
    def concatenate(states: Iterable[State]) -> State:
        """Join the worlds of several states of one model, in order.

        Args:
            states: At least one, all of one dtype.

        Returns:
            A state with their failures, and with the outputs that all of them have.
        """
        given = list(states) if isinstance(states, Iterable) else []
        if not given or not all(isinstance(each, State) for each in given):
            raise ArgumentError("states must be a list of one or more states")
        given = [*map(with_axis, given)]
        selection.require_alike({n: [getattr(each, n) for each in given] for n in CARRIED})
        fields = {n: selection.join(n, [getattr(each, n) for each in given]) for n in FIELDS}
        if len({each.default_q for each in given}) > 1:
            raise ArgumentError("states of different models cannot be joined: default_q differs")
        named = [vars(each.outputs) for each in given]
        shared = [name for name in named[0] if all(name in each for each in named)]
        outputs = Outputs(**{n: selection.join(n, [each[n] for each in named]) for n in shared})
        starts = itertools.accumulate((each.worlds for each in given), initial=0)
        failures = tuple(
            dataclasses.replace(failure, world=start + failure.world)
            for each, start in zip(given, starts, strict=False)
            for failure in each._known_failures
        )
        return dataclasses.replace(given[0], **fields, failures=failures, outputs=outputs)

    @property
    def _known_failures(self) -> tuple[Any, ...]:
        """Empty if the failures are `LazyFailures`, since to read them may wait for a GPU."""
        return self.failures if isinstance(self.failures, tuple) else ()

    def replace(self, **changes: AnyArray) -> State:
        """Copy the state, with other values for some fields, and without its outputs.

        Args:
            **changes: Any of q, v, act, mocap, active, held, q_remainder, time and status. A value
                without the worlds axis is for every world. A new `q` clears `q_remainder`, unless
                that is given too. A new `mocap` puts those bodies there at rest.

        Returns:
            The new state.
        """
        if "q" in changes:
            changes.setdefault("q_remainder", 0)
        fitted = {name: self._fit(name, value) for name, value in changes.items()}
        layout = self.held_layout
        for name, change in (("mocap", layout.with_mocap), ("active", layout.with_active)):
            if name in fitted:
                fitted["held"] = change(fitted.get("held", self.held), fitted.pop(name))
        return dataclasses.replace(self, **fitted, outputs=Outputs())

    def reset(
        self, mask: AnyArray, q: AnyArray = None, v: AnyArray = None, *, act: AnyArray = None
    ) -> State:
        """Restart some worlds, at time zero and with no flag. The new state has no outputs.

        `q`, `v` and `act` are one row for all, or a row for every world, chosen or not. Mocap
        bodies and constraints go back to what the model says.

        Args:
            mask: (worlds,) booleans: which to restart. It is one boolean if there is no such axis.
            q: (nq,) or (worlds, nq), in m and rad. The default is `default_q`.
            v: (nv,) or (worlds, nv), in m/s and rad/s. The default is zero.
            act: (na,) or (worlds, na). The default is zero.

        Returns:
            The new state.
        """
        if arrays.library_of([mask]) == "numpy":
            tensors.require_constant("mask", mask)
            mask = np.asarray(mask)
        if "bool" not in str(mask.dtype):
            raise ArgumentError(f"mask must hold booleans, not {mask.dtype}")
        if lacks_axis(self):
            arrays.require_shape("mask", mask, ())
            return with_axis(self).reset(mask[None], q, v, act=act).squeeze()
        arrays.require_shape("mask", mask, (self.worlds,))
        start = {"q": self.default_q if q is None else q, "v": v, "act": act}
        start["held"] = self.held_layout.default or None
        others = [mask, q, v, act, self.q, self.v, self.act, self.q_remainder]
        library = arrays.library_of(others)
        changes = {}
        for name in FIELDS:
            old, value = getattr(self, name), start.get(name)
            if value is None:  # a tensor's zero is made on its device, which takes no copy
                value = old.new_zeros(()) if arrays.library_of([old]) == "torch" else 0
            new = self._fit(name, value)
            chosen, new, old = (arrays.convert(each, others) for each in (mask, new, old))
            where = arrays.namespace(library).where
            changes[name] = where(chosen[:, None] if old.ndim == 2 else chosen, new, old)
        if isinstance(failures := self.failures, tuple):
            failures = tuple(each for each in failures if library != "jax" and not mask[each.world])
        else:
            failures = failures.with_status(changes["status"])
        return dataclasses.replace(self, **changes, failures=failures, outputs=Outputs())

    def save(self, path: PathLike) -> None:
        """Write the exact fields, without the failures and outputs, for `State.load`.

        Args:
            path: The file to write.
        """
        fields = {name: arrays.to_numpy(name, getattr(with_axis(self), name)) for name in FIELDS}
        defaults = {"default_q": self.default_q, "default_held": self.held_layout.default}
        fields |= {name: np.array(each) for name, each in defaults.items()}
        save_archive(path, "state", {"nmocap": self.held_layout.nmocap}, fields)

    @staticmethod
    def load(path: PathLike) -> State:
        """Read a state that `save` wrote.

        Args:
            path: The file to read.

        Returns:
            The state, in NumPy's arrays.
        """
        with reading_archive(path, "state") as (header, fields):
            q = fields["q"]
            if header["version"] == 1:
                fields |= {
                    "q_remainder": np.zeros_like(q),
                    "held": q[:, :0],
                    "default_held": q[0, :0],
                }
            for name in FIELDS:
                shape = (len(q),) if name in ("time", "status") else (len(q), "n")
                arrays.require_shape(name, arrays.constant(name, fields[name]), shape)
            arrays.require_shape("q_remainder", fields["q_remainder"], q.shape)
            own: dict[str, Any] = {name: fields[name] for name in FIELDS}
            arrays.require_shape("default_held", fields["default_held"], fields["held"].shape[1:])
            default_held = tuple(fields["default_held"].tolist())
            layout = HeldLayout(int(header.get("nmocap", 0)), default_held)
            return State(**own, default_q=tuple(fields["default_q"].tolist()), held_layout=layout)

    @entry_point
    @in_default_mode
    def _fit(self, name: str, value: AnyArray) -> AnyArray:
        """`value`, checked, in the shape and element type of the field `name`."""
        old = getattr(self, checks.one_of("field of a state", name, (*FIELDS, "mocap", "active")))
        new = arrays.as_array(name, as_numbers(value) if name == "active" else value)
        shape, dtype, library = tuple(old.shape), old.dtype, arrays.library_of([new])
        if name in ("mocap", "active") and 0 in shape and 0 not in new.shape:
            raise ArgumentError(
                f"this state has no {name} to replace: its model has none, or it is from a file "
                "of version 1, and gets it from its first step"
            )
        arrays.require_shape(name, new, *dict.fromkeys([shape, shape[1:], ()]))
        if not isinstance(dtype, np.dtype):
            dtype = np.dtype(str(dtype).removeprefix("torch."))
        if name == "status":
            require_flags(name, new)
        if library != "numpy":
            return arrays.namespace(library).broadcast_to(arrays.retype(new, dtype), shape)
        if name == "status" and not np.isin(new, range(2 * max(Status))).all():
            raise ArgumentError(f"status must hold sums of Status flags, not {new}")
        return np.full(shape, HOST.put(new, dtype))


def lacks_axis(state: object) -> bool:
    """Whether it is the state of one world, without a worlds axis."""
    return isinstance(state, State) and getattr(state.q, "ndim", None) == 1


def with_axis(state: State) -> State:
    """The state itself, unless it lacks the worlds axis."""
    return _indexed(state, None) if lacks_axis(state) else state


def _indexed(state: State, key: int | None) -> State:
    own = {name: arrays.as_array(f"state.{name}", getattr(state, name)) for name in FIELDS}
    outputs = Outputs(**selection.indexed(vars(state.outputs), key))
    return dataclasses.replace(state, **selection.indexed(own, key), outputs=outputs)


def at_rest(model: Model, q: Reals) -> State:
    """Healthy worlds at `q`, (worlds, nq), and at time zero."""
    v, act, remainder = (np.zeros((len(q), n), q.dtype) for n in (model.nv, model.na, model.nq))
    time, status = np.zeros(len(q)), np.zeros(len(q), np.int32)
    layout, default_q = HeldLayout.of(model), tuple(model.default_q.tolist())
    held = np.tile(np.array(layout.default, q.dtype), (len(q), 1))
    return State(q, v, act, held, remainder, time, status, default_q, layout)


@dataclass(frozen=True, eq=False)
class Path:
    """The result of a rollout. `q[t]`, `v[t]` and each output are those after control `t`.

    Attributes:
        final: The state after the last control.
        series: The outputs by name, with q, v, act and any `held` unless `keep` was "final".
            Each is (T, worlds, ...), and is an attribute and an item of the path too. "sensors"
            maps each sensor's name to such an array.
    """

    final: State
    series: Mapping[str, AnyArray]

    def __getattr__(self, name: str) -> AnyArray:
        if name in ("final", "series") or name.startswith("_"):
            raise AttributeError(name)
        if name in ("mocap", "active") and "held" in self.series:
            return getattr(self.final.held_layout, name)(self.series["held"])
        if name not in self.series:
            names, advice = ", ".join(["final", *self.series]), "see outputs= and keep="
            if name == "time":
                advice = "row t is (t + 1) × substeps × dt after the start"
            raise AttributeError(f"this path has no {name!r}, only {names}; {advice}")
        return self.series[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.series)

    def __getitem__(self, name: str) -> AnyArray:
        if name not in self.series:
            raise MissingKeyError(unknown_name("array of this path", name, self.series))
        return self.series[name]


@tensors.at_trace_time
def _register_with_jax() -> None:
    if "jax" in sys.modules and _JAX_TREES not in sys.modules:
        importlib.import_module(_JAX_TREES)

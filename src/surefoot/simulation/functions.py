"""Users' own functions: what they see of a world, and how they become part of a kernel."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot import checks, tensors
from surefoot.checks import Floats
from surefoot.compiler import Fragment, Precision, Real, fragment_input, minimum
from surefoot.errors import ArgumentError
from surefoot.memory import require_memory
from surefoot.model.model import Model
from surefoot.model.table import LARGEST_PARAMETER
from surefoot.simulation import output_names
from surefoot.simulation.output_names import Request
from surefoot.simulation.outputs import NAMED_OUTPUTS, Named, by_name

TRACED_BYTES = 1000  # about what a traced number takes, with the first operations on it


class Key(NamedTuple):
    """Names one number that a function reads."""

    source: str
    entry: int
    of: Hashable = None  # a body's number, a parameter's name, or an output's `Request`


def traced_inputs(source: str, shape: tuple[int, ...], of: Hashable = None, start: int = 0) -> Any:
    """An array of traced values, or one traced value if the shape is ()."""
    require_memory(f"tracing {of or source}, of shape {shape},", TRACED_BYTES * math.prod(shape))
    array: NDArray[np.object_] = np.empty(math.prod(shape), object)
    for entry in range(len(array)):
        array[entry] = fragment_input(Key(source, start + entry, of))
    return array.reshape(shape)[()]


class WorldView:
    """One world, as a user's function sees it. Arrays are NumPy arrays of traced values.

    Attributes:
        q: Positions, (nq,), in m and rad.
        v: Velocities, (nv,), in m/s and rad/s.
        act: The actuators' own states, (na,).
        ctrl: (nu,): the call's control for a controller, and else the actuators' controls.
        time: In s.
        params: The simulator's `user_params`, by name.
    """

    def __init__(
        self, model: Model, shapes: Mapping[str, tuple[int, ...]], is_controller: bool = False
    ) -> None:
        self._model, self._is_controller = model, is_controller
        self.q = traced_inputs("q", (model.nq,))
        self.v = traced_inputs("v", (model.nv,))
        self.act = traced_inputs("act", (model.na,))
        self.ctrl = traced_inputs("ctrl", (model.nu,))
        self.time: Real = traced_inputs("time", ())
        params = {name: traced_inputs("params", shape, name) for name, shape in shapes.items()}
        self.params: dict[str, Any] = Named("entry of user_params", params)

    def body_position(self, body: str) -> Any:
        """Get the origin of a body's frame.

        Args:
            body: The body's name.

        Returns:
            (3,), in m, in the world's frame.
        """
        return self._of_body("body_position", 3, body)

    def body_rotation(self, body: str) -> Any:
        """Get the rotation from a body's frame to the world's.

        Args:
            body: The body's name.

        Returns:
            (4,): a unit quaternion (w, x, y, z).
        """
        return self._of_body("body_rotation", 4, body)

    def body_velocity(self, body: str) -> Any:
        """Get a body's velocity, in world axes.

        Args:
            body: The body's name.

        Returns:
            (6,): that of its frame's origin in m/s, and then its angular velocity in rad/s.
        """
        return self._of_body("body_velocity", 6, body)

    def measure(self, output: str, *, ctrl: Any = None) -> Any:
        """Get an output at this instant, as `Simulator.measure` does.

        Args:
            output: Its name, such as "mass_matrix" or "site_jacobian:tcp".
            ctrl: A force or the acceleration depends on the actuators' controls, which a controller
                has yet to give. It must pass `world.ctrl` here, to measure as if they got that.

        Returns:
            Its value in this world. That of "sensors" maps each sensor's name to its reading.
        """
        request = output_names.parse(self._model, output)
        if ctrl is not None and ctrl is not self.ctrl:
            raise ArgumentError("the only ctrl that world.measure takes is world.ctrl itself")
        if self._is_controller and ctrl is None and request.type.observes(self._model.sensor_types):
            raise ArgumentError(
                f"{output} depends on the actuators' controls, which the controller has yet to "
                "give; pass ctrl=world.ctrl to measure it as if they got the call's control"
            )
        values = traced_inputs("output", request.shape(self._model), request)
        if output not in NAMED_OUTPUTS:
            return values
        readings = by_name(self._model, output, values)
        for name, kind in zip(self._model.sensor_names, self._model.sensor_types, strict=True):
            if (output, kind) == ("sensors", "clock"):
                readings[name] = self._clock(name)
        return readings

    def _clock(self, name: str) -> Any:
        cutoff = self._model.sensor_cutoff[self._model.sensor(name).id]
        return np.array([minimum(self.time, min(cutoff, LARGEST_PARAMETER))], object)

    def _of_body(self, source: str, size: int, body: str) -> Any:
        names = self._model.body_names
        return traced_inputs(source, (size,), names.index(checks.one_of("body", body, names)))


class BodyView:
    """One body, as a force field sees it: its mass, and how its centre of mass lies and moves."""

    def __init__(self) -> None:
        self.mass: Real = traced_inputs("centre_mass", ())
        self.position = traced_inputs("centre_position", (3,))
        self.velocity = traced_inputs("centre_velocity", (3,))


@dataclass(frozen=True)
class Functions:
    """A simulator's user functions, traced."""

    controller: Fragment | None = None
    force_field: Fragment | None = None
    cost: Fragment | None = None
    parameter_sizes: tuple[tuple[str, int], ...] = ()
    has_clock: bool = False  # among the model's sensors

    def __bool__(self) -> bool:
        """Whether the kernels need the time."""
        return any((self.controller, self.force_field, self.cost, self.has_clock))

    def pack(self) -> list[Any]:
        return [each and each.pack() for each in (self.controller, self.force_field, self.cost)]

    @staticmethod
    def unpack(packed: list[Any], model: Model, user_params: Mapping[str, Floats]) -> Functions:
        """The inverse of `pack`. It checks every index, since kernels do not."""
        sizes = {name: value.size for name, value in user_params.items()}
        limits = {"q": model.nq, "v": model.nv, "act": model.na, "ctrl": model.nu, "time": 1}
        limits |= {"body_position": 3, "body_rotation": 4, "body_velocity": 6}
        of_centre = {"centre_mass": 1, "centre_position": 3, "centre_velocity": 3}

        def unpack(name: str, content: Any, results: int, more: dict[str, int]) -> Fragment | None:
            def key(source: str, entry: int, of: Any) -> Key:
                size = sizes.get(of, 0) if source == "params" else (limits | more).get(source, 0)
                if source == "output" and not more:
                    of = Request(of[0], tuple(of[1]))
                    size = math.prod(of.shape(model)) if of.fits(model) else 0
                is_known_body = not source.startswith("body_") or _is_below(of, model.nbody)
                if not (_is_below(entry, size) and is_known_body):
                    raise ValueError(f"the {name} reads entry {entry} of {source}")
                return Key(source, entry, of)

            fragment = None if content is None else Fragment.unpack(content, key)
            if fragment and len(fragment.results) != results:
                raise ValueError(f"the {name} does not fit the model")
            return fragment

        controller = unpack("controller", packed[0], model.nu, {})
        force_field = unpack("force field", packed[1], 3, of_centre)
        cost = unpack("cost", packed[2], 1, {})
        return Functions(controller, force_field, cost, tuple(sizes.items()))

    @staticmethod
    def trace(
        model: Model,
        precision: Precision,
        shapes: Mapping[str, tuple[int, ...]],
        controller: Callable[[WorldView], Any] | None,
        force_field: Callable[[WorldView, BodyView], Any] | None,
        cost: Callable[[WorldView], Any] | None,
    ) -> Functions:
        def trace(
            name: str, function: Callable[..., Any] | None, shape: tuple[int, ...], *more: BodyView
        ) -> Fragment | None:
            if function is None:
                return None
            if not callable(function):
                raise ArgumentError(f"{name} must be a function, not {function!r}")
            try:
                inspect.signature(function).bind(None, *more)
            except TypeError:
                raise ArgumentError(f"{name} must take (world{', body' * len(more)})") from None

            def run() -> list[Any]:
                returned = function(WorldView(model, shapes, name == "controller"), *more)
                tensors.require_constant(f"what {name} returns", returned)
                result = np.asarray(returned, object)
                if result.shape != shape and not (result.size == 1 == math.prod(shape)):
                    wanted = f"shape {shape}" if shape else "one number"
                    raise ArgumentError(f"{name} must return {wanted}, not shape {result.shape}")
                return list(result.flat)

            return Fragment.record(run, precision)

        functions = Functions(
            trace("controller", controller, (model.nu,)),
            trace("force_field", force_field, (3,), BodyView()),
            trace("cost", cost, ()),
            tuple((name, math.prod(shape)) for name, shape in shapes.items()),
        )
        field: list[Any] = functions.force_field.input_keys if functions.force_field else []
        if any(key.source == "output" for key in field):
            raise ArgumentError("force_field runs within a step, so it cannot call world.measure")
        fragments = filter(None, (functions.controller, functions.force_field, functions.cost))
        keys: list[Any] = [key for fragment in fragments for key in fragment.input_keys]
        if unused := shapes.keys() - {key.of for key in keys if key.source == "params"}:
            name = min(unused)
            raise ArgumentError(f"no function uses user_params[{name!r}], so it has no gradient")
        return functions


def _is_below(number: object, limit: int) -> bool:
    return type(number) is int and 0 <= number < limit

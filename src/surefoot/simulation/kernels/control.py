"""What happens around the steps of one control: inputs, users' functions and outputs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from surefoot.compiler import Array, Fragment, Index, Mask, Real, real, scratch
from surefoot.compiler.values import with_slope
from surefoot.physics import holding
from surefoot.physics.features import Features
from surefoot.physics.forces.external import Centre, Source
from surefoot.physics.instant import InstantSolve, InstantStage
from surefoot.physics.multibody.spatial import Force
from surefoot.physics.outputs import Output
from surefoot.physics.part import Solution
from surefoot.physics.state import all_within
from surefoot.physics.step import Step
from surefoot.physics.vectors import ZERO, Pose, Vec3
from surefoot.physics.world import World
from surefoot.runtime.arguments import Arguments, Batch, ByName, Integer, at_step
from surefoot.simulation.calls import STEPWISE, Call, Stepwise, params_of, requests_of
from surefoot.simulation.engine import Engine
from surefoot.simulation.functions import Functions
from surefoot.simulation.kernels.pasting import outputs_read, paste, reads_bodies
from surefoot.simulation.output_names import Request
from surefoot.simulation.state import MOTION


@dataclass(frozen=True)
class Recipe:
    """All that a kernel's code depends on. Sizes and values are data, and are not here."""

    features: Features
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]  # those of `Stepwise` that are given, besides the control
    functions: Functions
    requests: tuple[Request, ...] = ()  # one for each of the outputs
    is_instant: bool = False

    @staticmethod
    def of(engine: Engine, call: Call, given: Collection[str]) -> "Recipe":
        """`given` has the names of the call's arrays."""
        features = engine.features(frozenset(params_of(dict.fromkeys(given))))
        requests = tuple(requests_of(engine, call.outputs).values())
        inputs = tuple(name for name in STEPWISE[1:] if name in given)
        return Recipe(features, call.outputs, inputs, engine.functions, requests, call.is_instant)


class ControlArguments(Arguments):
    """What the forward and backward kernels both read for a stretch of controls."""

    count: Integer
    params: ByName  # those that the call overrides
    inputs: Stepwise
    time: Batch  # before each control and after the last, if the user has functions


@dataclass(slots=True)
class _Wrench:
    """A row of `forces`, in the order of MuJoCo's `xfrc_applied`."""

    force: Vec3
    torque: Vec3


_INPUTS: dict[str, tuple[type, str]] = {
    "forces": (_Wrench, "nbody"),
    "mocap": (Pose, "nmocap"),
    "active": (Real, "nconstraint"),
}


class Control:
    """The traced world, inputs and outputs that the forward, backward and tangent kernels share.

    For each control they call `read`, `decide` and `hold`, take the substeps, and call `measure`.
    """

    def __init__(self, recipe: Recipe, args: ControlArguments) -> None:
        self._args = args
        self._functions = functions = recipe.functions
        self.world = world = World(recipe.features)
        self.motion = [world.state[name] for name in MOTION]  # the state, where it has a gradient
        self.parameters = dict(world.given_parameters)
        for name, size in functions.parameter_sizes:
            self.parameters[name] = scratch(Real, size)
            self.parameters[name].copy_from(args.params[name])
        self._ctrl = scratch(Real, "nu")
        self.inputs: dict[str, Array[Any]] = {"ctrl": self._ctrl}
        self.inputs |= {name: scratch(*_INPUTS[name]) for name in recipe.inputs}
        self.time = scratch(Real)  # at the start of the control; only users' functions read it

        self.step = Step(world, self._sources(world.ctrl), scratch(Real, "nheld"))
        self.is_instant = recipe.is_instant
        self.outputs = {
            name: request.new(world, is_instant=self.is_instant)
            for name, request in zip(recipe.outputs, recipe.requests, strict=True)
        }
        self.has_measures = self.is_instant or any(not x.is_sum for x in self.outputs.values())

    def read(self, t: Index) -> None:
        """Load the inputs and the time of control `t`."""
        for name, array in self.inputs.items():
            array.copy_from(at_step(getattr(self._args.inputs, name), t))
        if self._functions:
            self.time.copy_from(at_step(self._args.time, t))

    def decide(self) -> InstantStage:
        """Set the actuators' controls, from the state at the start of the control."""
        controller = self._functions.controller
        outputs = outputs_read(controller, self.world)

        def decide() -> None:
            if controller is None:
                self.world.ctrl.copy_from(self._ctrl)
                return
            if reads_bodies(controller):
                self.world.kinematics.update()
            for k, value in enumerate(self._call(controller, self._ctrl, outputs)):
                self.world.ctrl[k] = value

        solve = partial(InstantSolve, ctrl=self._ctrl, sources=self._sources(self._ctrl))
        return InstantStage(self.step, [*outputs.values()], decide, solve)

    def hold(self) -> None:
        """Compute `step.upcoming`: the state's `held` as it will be after the control."""
        features, upcoming = self.world.features, self.step.upcoming
        if "mocap" in features.joint_types:
            holding.move_mocap(self.world, self.inputs.get("mocap"), upcoming)
        if features.constraint_types:
            holding.switch(self.world, self.inputs.get("active"), upcoming)

    def are_inputs_usable(self, among: Mask) -> Mask:
        for array in (*self.inputs.values(), self.world.ctrl):
            among = all_within(array, among)
        if self.inputs.keys().isdisjoint({"mocap", "active"}):
            return among
        return holding.is_usable(self.step.upcoming, among)

    def observe(self, solution: Solution) -> None:
        for output in self.outputs.values():
            output.observe(solution)

    def measure(self, t: Index) -> InstantStage:
        """Compute the outputs that depend on the state at the end of control `t`."""
        cost = self._functions.cost if "cost" in self.outputs else None
        of_cost = outputs_read(cost, self.world)

        def measure() -> None:
            if self.has_measures:
                self.world.kinematics.update()
            end = None
            if cost or self._functions.has_clock:
                end = at_step(self._args.time, t if self.is_instant else t + 1)[0]
                end = with_slope(end, self.time[0], real(1))
            for output in self.outputs.values():
                output.time = end
                output.measure()
            if cost:
                (value,) = self._call(cost, self.world.ctrl, of_cost, time=end)
                self.outputs["cost"].values[0] = value

        own = self.outputs.values() if self.is_instant else ()
        return InstantStage(self.step, [*own, *of_cost.values()], measure)

    def _sources(self, ctrl: Array[Real]) -> list[Source]:
        sources: list[Source] = [partial(self._field, ctrl)] if self._functions.force_field else []
        return sources + [self._given_force] * ("forces" in self.inputs)

    def _given_force(self, centre: Centre) -> Force:
        wrench = self.inputs["forces"][centre.body]
        return Force(wrench.torque, wrench.force)

    def _field(self, ctrl: Array[Real], centre: Centre) -> Force:
        assert self._functions.force_field
        return Force(ZERO, Vec3(*self._call(self._functions.force_field, ctrl, {}, centre)))

    def _call(
        self,
        function: Fragment,
        ctrl: Array[Real],
        outputs: Mapping[Request, Output],
        centre: Centre | None = None,
        time: Real | None = None,
    ) -> list[Real]:
        known: dict[str, Array[Real] | list[Real]] = {"ctrl": ctrl, **self.world.state}
        known |= {"time": [self.time[0] if time is None else time]}
        if centre:
            known["q"] = centre.kinematics.q  # at the middle of the part, like the bodies
            known["centre_mass"] = [self.world.parameters["body_mass"][centre.body]]
            known["centre_position"] = [*centre.position]
            known["centre_velocity"] = [*centre.velocity]
        kinematics = centre.kinematics if centre else self.world.kinematics
        return paste(function, kinematics, self.parameters, known, outputs)

"""`TaskWorld`: what a task sees of one world."""

from typing import Any

import numpy as np

from surefoot import checks
from surefoot.envs.ground import ground_height
from surefoot.envs.randomness import Random
from surefoot.errors import ArgumentError, unknown_name
from surefoot.model.model import Model
from surefoot.model.parameters import find_parameter
from surefoot.physics.sensors import force as force_sensors
from surefoot.simulation.functions import WorldView, traced_inputs


class _ModelParameters(dict[str, Any]):
    def __init__(self, model: Model) -> None:
        self._model = model

    def __missing__(self, name: str) -> Any:
        find_parameter(name)
        return self.setdefault(
            name, traced_inputs("params", getattr(self._model, name).shape, name)
        )


class Memory(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise ArgumentError(
            unknown_name("entry of memory", name, self) + ", and reset() makes them"
        )


class TaskWorld(WorldView):
    """Besides the state and the bodies, `params` holds the episode's values of every parameter."""

    random: Random
    memory: Memory
    period: float  # s, for each action
    steps: Any  # how many actions the episode has taken
    action: Any  # the latest, before its delay
    previous_action: Any

    def __init__(self, model: Model) -> None:
        super().__init__(model, {})
        self.params = _ModelParameters(model)  # type: ignore[assignment]
        self.actuator_force = traced_inputs("actuator_force", (model.nu,))  # the mean over a step
        self.pushed = np.zeros(model.nv, object)

    def contact_force(self, body: str) -> Any:
        """The mean over the last step, in world axes. It is zero after a reset."""
        return self._on_body("contact_force", body)

    def contact_torque(self, body: str) -> Any:
        """Likewise, about the origin of the body's frame."""
        return self._on_body("contact_torque", body)

    def sensor(self, name: str) -> Any:
        """A sensor's reading. One that is a mean over the last step is zero after a reset."""
        model, names = self._model, self._model.sensor_names
        number = names.index(checks.one_of("sensor", name, names))
        source = "sensor_means" if model.sensor_types[number] in force_sensors.TYPES else "sensors"
        start = int(model.sensor_sizes[:number].sum())
        return traced_inputs(source, model.sensor_shapes[number], start=start)

    def _on_body(self, source: str, body: str) -> Any:
        names = self._model.body_names
        return traced_inputs(
            source, (3,), start=3 * names.index(checks.one_of("body", body, names))
        )

    def ground_height(self, x: Any, y: Any) -> Any:
        """The world z of the ground at a point. `reset` has `surefoot.envs.ground_height`."""
        return ground_height(x, y)

    def push(self, change: Any) -> None:
        """Add to the first entries of v once the step is over: for a free base, its velocity."""
        change = np.asarray(change, object)
        if change.ndim != 1 or len(change) > len(self.pushed):
            raise ArgumentError(f"push takes up to {len(self.pushed)} numbers, not {change.shape}")
        self.pushed[: len(change)] += change

"""`TaskWorld`: what a task sees of one world."""

from typing import Any

import numpy as np

from surefoot import checks
from surefoot.envs.ground import ground_height
from surefoot.envs.randomness import Random
from surefoot.errors import ArgumentError
from surefoot.model.model import Model
from surefoot.model.parameters import find_parameter
from surefoot.physics.sensors import force as force_sensors
from surefoot.simulation.functions import WorldView, traced_inputs


class _ModelParameters(dict[str, Any]):
    """The traced value of each parameter, which is made when a task first reads it."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def __missing__(self, name: str) -> Any:
        find_parameter(name)
        shape = getattr(self._model, name).shape
        return self.setdefault(name, traced_inputs("params", shape, name))


class TaskWorld(WorldView):
    """One world, as a task sees it. Arrays are NumPy arrays of traced values.

    Args:
        model: The task's. Only the tracing of a task makes a world.

    Attributes:
        q: Positions, (nq,), in m and rad.
        v: Velocities, (nv,), in m/s and rad/s.
        act: The actuators' own states, (na,).
        ctrl: The step's controls, (nu,).
        actuator_force: (nu,), in N or N·m: the mean over the last step, and zero after a reset.
        params: The episode's value of every parameter, by name.
        random: Numbers that are new in every step.
        memory: What `reset` and `update` have stored, by name.
        time: The episode's age, in s.
        period: The length of an action, in s.
        steps: How many actions the episode has taken.
        action: (action_size,): the latest, clipped to ±1 and not delayed.
        previous_action: The one before it.
    """

    random: Random
    memory: dict[str, Any]
    period: float
    steps: Any
    action: Any
    previous_action: Any

    def __init__(self, model: Model) -> None:
        super().__init__(model, {})
        self.params = _ModelParameters(model)
        self.actuator_force = traced_inputs("actuator_force", (model.nu,))  # the mean over a step
        self.pushed = np.zeros(model.nv, object)

    def contact_force(self, body: str) -> Any:
        """Get the mean contact force on a body over the last step. It is zero after a reset.

        Args:
            body: The body's name.

        Returns:
            (3,), in N, in world axes.
        """
        return self._on_body("contact_force", body)

    def contact_torque(self, body: str) -> Any:
        """Get the mean contact torque on a body over the last step. It is zero after a reset.

        Args:
            body: The body's name.

        Returns:
            (3,), in N·m, in world axes and about the origin of the body's frame.
        """
        return self._on_body("contact_torque", body)

    def sensor(self, name: str) -> Any:
        """Read a sensor. One that gives a mean over the last step is zero after a reset.

        Args:
            name: The sensor's name.

        Returns:
            Its reading, in the sensor's own shape and unit.
        """
        model, names = self._model, self._model.sensor_names
        number = names.index(checks.one_of("sensor", name, names))
        if model.sensor_types[number] == "clock":
            return self._clock(name)
        is_of_force = model.sensor_types[number] in force_sensors.TYPES
        source = "sensor_means" if is_of_force and not model.sensor_history[number] else "sensors"
        start = int(model.sensor_sizes[:number].sum())
        return traced_inputs(source, model.sensor_shapes[number], start=start)

    def _on_body(self, source: str, body: str) -> Any:
        names = self._model.body_names
        number = names.index(checks.one_of("body", body, names))
        return traced_inputs(source, (3,), start=3 * number)

    def ground_height(self, x: Any, y: Any) -> Any:
        """Get the height of the ground at a point, as `surefoot.envs.ground_height` does.

        Args:
            x: In m, in the world's frame: a number, a traced value or an array of them.
            y: Likewise. It broadcasts against `x`.

        Returns:
            The world z in m, in the shape of `x` and `y`.
        """
        return ground_height(x, y)

    def push(self, change: Any) -> None:
        """Change the velocity once the step is over. Only `Task.update` may call it.

        Args:
            change: (n,) with n ≤ nv, in m/s and rad/s. It is added to the first entries of v, which
                for a free base are its velocity.
        """
        change = np.asarray(change, object)
        if change.ndim != 1 or len(change) > len(self.pushed):
            raise ArgumentError(f"push takes up to {len(self.pushed)} numbers, not {change.shape}")
        self.pushed[: len(change)] += change

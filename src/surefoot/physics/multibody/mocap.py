"""Where the mocap bodies are in the course of a control."""

from dataclasses import dataclass

from surefoot.compiler import Array, Real, argument, function, loop, real, scratch, where
from surefoot.physics.held import MocapBody, mocap_bodies
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.vectors import Pose, Quat


@dataclass(slots=True)
class Progress:
    """How much of the present control has been simulated."""

    elapsed: Real  # s
    parts: Real  # which may have taken no time


class MocapMotion:
    """The mocap bodies start at their poses in `held`, with their velocities in `upcoming`."""

    def __init__(self, held: Array[Real], upcoming: Array[Real], progress: Array[Progress]) -> None:
        self._before, self.after = mocap_bodies(held), mocap_bodies(upcoming)
        self._progress = progress

    @function
    def placed(self, lead: Real) -> Array[MocapBody]:
        """The mocap bodies at the time `lead`, in s, after the start of the part."""
        found, time = scratch(MocapBody, "nmocap"), self._progress[0].elapsed + lead
        for body in loop(0, argument("nmocap")):
            start, own = self._before[body].pose, self.after[body]
            rotation = Quat.of_rotation_vector(time * own.angular) * start.rotation
            found[body] = MocapBody(
                Pose(start.position + time * own.linear, rotation), own.linear, own.angular
            )
        return found

    @function
    def jumps(self) -> Array[Motion]:
        """Each one's jump in velocity at the start of the part. Only a control's first has any."""
        found = scratch(Motion, "nmocap")
        share = where(self._progress[0].parts > 0, real(0), real(1))
        for body in loop(0, argument("nmocap")):
            before, after = self._before[body], self.after[body]
            found[body] = share * Motion(
                after.angular - before.angular, after.linear - before.linear
            )
        return found

    def next_progress(self, h: Real) -> Array[Progress]:
        following, now = scratch(Progress), self._progress[0]
        following[0] = Progress(now.elapsed + h, now.parts + 1)
        return following

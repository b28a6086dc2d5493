"""The outputs that describe the frames of bodies and of sites."""

from surefoot.compiler import Index, argument, function, table
from surefoot.physics.jacobians.dof_axes import DofAxes
from surefoot.physics.outputs.output import Output, Velocity
from surefoot.physics.sensors.mounts import Frame


class _OfFrames(Output):
    is_of_state = True

    def _frame(self, part: Index) -> Frame:
        return (Frame.of if self.rows == "nsite" else Frame.of_body)(self.world, part)


class _Position(_OfFrames):
    entry = (3,)

    @function
    def measure(self) -> None:
        for row, part in self._each_row():
            self.values[row] = self._frame(part).pose.position


class _Rotation(_OfFrames):
    entry = (4,)

    @function
    def measure(self) -> None:
        for row, part in self._each_row():
            self.values[row] = self._frame(part).pose.rotation


class _Velocity(_OfFrames):
    entry = (6,)

    @function
    def measure(self) -> None:
        for row, part in self._each_row():
            motion = self._frame(part).motion
            self.values[row] = Velocity(motion.linear, motion.angular)


class _Jacobian(_OfFrames):
    entry = 6, "nv"

    @function
    def measure(self) -> None:
        axes = DofAxes(self.world.kinematics)
        for row, part in self._each_row():
            body = table("site_body", Index)[part] if self.rows == "nsite" else part
            rigid, start = self.world.rigid_bodies.of_body[body], row * argument("nv") * 6
            axes.write_jacobian(rigid, self._frame(part).arm, self.values, start)


FRAME_OUTPUTS: dict[str, type[Output]] = {
    f"{part}_{quantity.__name__[1:].lower()}": type(
        part.title() + quantity.__name__[1:], (quantity,), {"rows": f"n{part}", "picks": (part,)}
    )
    for part in ("body", "site")
    for quantity in (_Position, _Rotation, _Velocity, _Jacobian)
}

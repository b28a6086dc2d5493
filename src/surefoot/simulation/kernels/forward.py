"""The kernel that simulates. It is the same code whether or not it records."""

import math

from surefoot.compiler import Index, Variable, argument, batch, branch, loop, real, where
from surefoot.physics.state import all_sound
from surefoot.simulation.kernels.advance import Advance
from surefoot.simulation.kernels.control import Control, Recipe
from surefoot.simulation.state import MOTION
from surefoot.simulation.status import Status


def forward(recipe: Recipe) -> None:
    control = Control(recipe)
    advance, controls_done = Advance(control.step, batch("status")[0]), Variable(real(0))
    control.step.set_up()
    for name, array in control.world.state.items():
        array.copy_from(batch(name))
    advance.start()
    for t in loop(0, argument("controls")):
        advance.mark(t)
        control.read(t)
        control.decide()
        advance.flag(~control.are_inputs_sound(advance.is_sound), Status.BAD_CONTROL)
        for output in control.outputs.values():
            output.values.clear()
        advance.take_steps(control.observe)
        _report(control, advance, t)
        controls_done.add(where(advance.is_sound, 1, 0))
    advance.finish(argument("controls"))
    for name, array in advance.sound.items():
        array.copy_to(batch(f"final_{name}"))
    for k, count in enumerate((advance.status, advance.steps_done, controls_done)):
        batch("tally")[k] = count.get()
    batch("tally")[3] = advance.record_count.get().to_real()


def _report(control: Control, advance: Advance, t: Index) -> None:
    control.measure(t)
    for output in control.outputs.values():
        advance.flag(~all_sound(output.values, advance.is_sound, math.inf), Status.BAD_OUTPUT)
    sound = advance.is_sound
    for name, output in control.outputs.items():
        for k in output.values.each():
            value = output.values.flat[k]
            is_shown = abs(value) < math.inf if output.is_of_state else sound
            batch(name, t)[k] = where(is_shown, value, 0)
    with branch(argument("keeps_path") > 0):
        for name in MOTION:
            advance.sound[name].copy_to(batch(f"path_{name}", t))

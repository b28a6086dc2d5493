"""How strong a model's actuators are, and which dofs they act on."""

import numpy as np

from surefoot.checks import Floats
from surefoot.model.sizes import SizedTables


def greatest_forces(model: SizedTables) -> Floats:
    """Of each actuator, before its gear. It is infinite if no limit bounds it."""
    most = np.minimum(model.actuator_effort, np.abs(model.actuator_force_limits).max(axis=1))
    types, gain, bias = (
        np.array(model.actuator_types, str),
        model.actuator_gain,
        model.actuator_bias,
    )
    ctrl, act = (
        np.abs(x).max(axis=1) for x in (model.actuator_ctrl_limits, model.actuator_act_limits)
    )
    drive = np.where(
        np.array(model.actuator_dynamics, str) == "integrator", act, np.minimum(ctrl, act)
    )
    is_open_loop = (types == "general") & ~np.c_[gain[:, 1:], bias[:, 1:]].any(axis=1)
    general = np.abs(gain[:, 0]) * np.where(gain[:, 0] != 0, drive, 0) + np.abs(bias[:, 0])
    asked = np.select([types == "torque", is_open_loop], [drive, general], np.inf)
    return np.asarray(np.minimum(most, asked))


def transmissions(model: SizedTables) -> Floats:
    """(nu, nv): the force on each dof for a unit force of each actuator."""
    lines = np.zeros((model.ntendon + 1, model.nv))  # the last is for those that drive a dof
    np.add.at(lines, (model.term_tendon, model.term_dof), model.term_coefficient)
    arms = lines[model.actuator_tendon] + (model.actuator_dof[:, None] == np.arange(model.nv))
    return np.asarray(model.actuator_gear[:, None] * arms)

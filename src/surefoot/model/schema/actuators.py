"""The tables of actuators."""

# ruff: noqa: RUF009 (each call below returns a dataclass field)

from dataclasses import dataclass

from surefoot.checks import Floats, Integers
from surefoot.model import types
from surefoot.model.schema.declarations import (
    NO_LIMIT,
    Strings,
    bounds,
    indices,
    integers,
    parameter,
    ranges,
    reals,
    strings,
)


@dataclass(frozen=True, eq=False, repr=False)
class ActuatorTables:
    actuator_names: Strings = strings("nu", "In the order of the controls")
    actuator_types: Strings = strings("nu", "The force law", types.ACTUATOR_TYPES)
    actuator_dynamics: Strings = strings(
        "nu", "How its `act` follows the control", types.ACTUATOR_DYNAMICS, "none"
    )
    actuator_dof: Integers = indices("nu", "nv", "The entry of `v` that it drives, or −1", -1)
    actuator_tendon: Integers = indices("nu", "ntendon", "The tendon that it pulls, or −1", -1, -1)
    actuator_kp: Floats = parameter("nu", "N m/rad", "Position gain", least=0)
    actuator_kd: Floats = parameter("nu", "N m s/rad", "Velocity gain", least=0)
    actuator_effort: Floats = parameter("nu", "N m", "The largest force", least=0, **NO_LIMIT)
    actuator_velocity_limit: Floats = parameter(
        "nu", "rad/s", "Speed at which the driving force has faded to 0", positive=True, **NO_LIMIT
    )
    actuator_corner_speed: Floats = parameter(
        "nu", "rad/s", "Speed from which the effort falls linearly", least=0, **NO_LIMIT
    )
    actuator_backlash: Floats = parameter("nu", "rad", "Total play of a position servo", least=0)
    actuator_gear: Floats = parameter("nu", "", "Factor on its position and its force", default=1)
    actuator_gain: Floats = parameter(
        "nu, 3", "", "A general actuator's coefficients of u, x u and v u"
    )
    actuator_bias: Floats = parameter(
        "nu, 3", "", "A general actuator's coefficients of 1, x and v"
    )
    actuator_time_constant: Floats = parameter(
        "nu", "s", "Lag of the control; unused if it was built without one", least=0
    )
    actuator_ctrl_limits: Floats = ranges("Lower and upper limit of its control")
    actuator_force_limits: Floats = ranges("Lower and upper limit of its force")
    actuator_act_limits: Floats = ranges("Lower and upper limit of its `act`")
    actuator_transmission: Strings = strings(
        "nu", "What it acts through", types.TRANSMISSIONS, "direct"
    )
    actuator_sites: Integers = indices(
        "nu, 2", "nsite", "Its site and reference, or its crank and slider; −1 for none", -1, -1
    )
    actuator_body: Integers = indices(
        "nu", "nbody", "The body of an adhesion actuator, or −1", -1, -1
    )
    actuator_axis: Floats = reals("nu, 6", "", "Force and torque for a unit of its force")
    actuator_rod_length: Floats = reals("nu", "m", "Length of a slider-crank's rod", least=0)
    actuator_input: Strings = strings(
        "nu", "What a PID's or a DC motor's control sets", ("", *types.ACTUATOR_INPUTS), ""
    )
    actuator_states: Strings = strings(
        "nu", 'Names of its other entries of `act`, such as "integral"', (), ""
    )
    actuator_ki: Floats = parameter("nu", "N m/rad s", "Integral gain of a PID", least=0)
    actuator_integral_limit: Floats = bounds("nu", "rad s", "Bound on a PID's integral")
    actuator_slew_limit: Floats = bounds("nu", "rad/s", "How fast its first control may change")
    actuator_deactivation_time: Floats = parameter(
        "nu", "s", "Time constant of a muscle's deactivation", least=0
    )
    actuator_smoothing: Floats = reals(
        "nu", "", "Width of a muscle's switch between its two time constants", least=0
    )
    actuator_lead: Floats = reals("nu", "s", "How far ahead its force reads its `act`", least=0)
    actuator_delay: Floats = parameter("nu", "s", "Delay of the control; needs a history", least=0)
    actuator_history: Integers = integers("nu", "Past controls kept", most=types.MAX_HISTORY)
    joint_actuator_limits: Floats = ranges("Limits of the total force of its actuators", "nv")
    joint_actuator_gravity: Integers = integers(
        "nv", "1 if gravity compensation counts as actuator force", most=1
    )
    tendon_actuator_limits: Floats = ranges("Limits of the total force of its actuators", "ntendon")

    muscle_force: Floats = parameter("nmuscle", "N", "Peak active force at rest", least=0)
    muscle_optimal_length: Floats = parameter(
        "nmuscle", "m", "L₀, the length at which it is strongest", default=1.0, positive=True
    )
    muscle_tendon_length: Floats = parameter(
        "nmuscle", "m", "The actuator's length minus the muscle's"
    )
    muscle_max_speed: Floats = parameter(
        "nmuscle", "L₀/s", "Fastest shortening", default=1.5, positive=True
    )
    muscle_curve: Floats = parameter(
        "nmuscle, 3", "L₀, L₀, 1", "MJCF's `lmin`, `lmax` and `fvmax`", default=(0.5, 1.6, 1.2)
    )
    muscle_passive: Floats = parameter(
        "nmuscle, 3",
        "1, L₀, L₀",
        "MJCF's `fpmax`, where the passive force begins, and the width of its quadratic part",
        default=(1.3, 1.0, 0.3),
    )

    dcmotor_resistance: Floats = parameter(
        "ndcmotor", "Ω", "Winding resistance R", default=1.0, positive=True
    )
    dcmotor_constant: Floats = parameter(
        "ndcmotor", "N m/A", "Torque constant K", default=1.0, least=0
    )
    dcmotor_voltage_limit: Floats = bounds("ndcmotor", "V", "The controller's largest voltage")
    dcmotor_current_rate_limit: Floats = bounds("ndcmotor", "A/s", "Fastest change of the current")
    dcmotor_cogging: Floats = parameter(
        "ndcmotor, 3", "N m, 1, rad", "Cogging amplitude, poles and phase"
    )
    dcmotor_thermal: Floats = parameter(
        "ndcmotor, 3",
        "K/W, J/K, 1/K",
        "Thermal resistance, heat capacity, and R's temperature coefficient",
    )
    dcmotor_ambient: Floats = parameter(
        "ndcmotor", "K", "Ambient temperature minus that at which R is given"
    )
    dcmotor_bristle_stiffness: Floats = parameter("ndcmotor", "N m/rad", "LuGre's σ₀", least=0)
    dcmotor_bristle_damping: Floats = parameter("ndcmotor", "N m s/rad", "LuGre's σ₁", least=0)
    dcmotor_stribeck: Floats = parameter(
        "ndcmotor, 3", "N m, N m, rad/s", "Sliding and static friction, and Stribeck's speed"
    )

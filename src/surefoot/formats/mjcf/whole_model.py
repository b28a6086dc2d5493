"""Settings that are not simulated, and that matter or not by what else the model has."""

from surefoot.formats.mjcf.elements.bodies import Tree
from surefoot.formats.mjcf.elements.joints import force_cap
from surefoot.formats.mjcf.reading import Reading

_FLUID = ("density", "viscosity")


def weigh_settings(reading: Reading, tree: Tree) -> None:
    """An attribute that is not skipped here stays unread, and is a loss."""
    option, parts = reading.option, reading.parts
    if not (any(option.aside().number(name, 0) for name in _FLUID) and reading.has_passive_forces):
        option.skip(*_FLUID, "wind")
    if not reading.settings.overrides_contacts:
        option.skip("o_margin", "o_solref", "o_solimp")
    in_series = option.choice("solmix", ("average", "series"), "average") == "series"
    if in_series and len({x.softness for x in parts.shapes if x.group | x.mask}) > 1:
        reading.go_without(option.element, 'solmix="series" is unsupported', "it is the average")
    frictions = {(x.friction, x.torsional_friction, x.rolling_friction) for x in parts.shapes}
    if len(frictions) < 2 and not reading.options.ground:
        option.skip("fricmix")
    forced = reading.settings.forced_friction
    if forced is not None and parts.shapes and (forced[[0, 3]] != forced[[1, 4]]).any():
        reading.go_without(option.element, "an o_friction that differs by direction is unsupported")

    lifted = set()  # the bodies that carry one with gravity compensation
    for name, body in reversed(parts.bodies.items()):
        if name in lifted or (body.gravity_compensation and reading.settings.gravity.any()):
            lifted |= {name, body.parent}
    for joint in (each for each in tree.joints if each.name in parts.joints):
        # Counted as an actuator's force, the compensation is the same until that is cut.
        is_cut = parts.joints[joint.name].body in lifted and (
            not reading.is_on("actuation") or force_cap(reading, joint.attributes) is not None
        )
        if not is_cut:
            joint.attributes.skip("actuatorgravcomp")

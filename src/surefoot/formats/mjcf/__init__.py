"""Read MuJoCo's MJCF, in stages. `docs/mjcf.md` states each rule."""

from surefoot.formats.mjcf.elements.actuators.controls import replace_actuators
from surefoot.formats.mjcf.elements.actuators.reading import add_actuators, read_actuators
from surefoot.formats.mjcf.elements.bodies import TreeReader
from surefoot.formats.mjcf.elements.contacts import add_contacts, paired_geoms
from surefoot.formats.mjcf.elements.custom import apply_custom
from surefoot.formats.mjcf.elements.deformables.flexes import Flexes
from surefoot.formats.mjcf.elements.equalities import add_equalities
from surefoot.formats.mjcf.elements.fluids import set_fluid
from surefoot.formats.mjcf.elements.geoms import ALL_BITS, Geoms
from surefoot.formats.mjcf.elements.joints import narrow_limits
from surefoot.formats.mjcf.elements.keyframes import add_keyframes
from surefoot.formats.mjcf.elements.masses import scale_to_total_mass, supply_missing_inertia
from surefoot.formats.mjcf.elements.plugins import refuse_plugins
from surefoot.formats.mjcf.elements.reflected_inertia import tune_springs
from surefoot.formats.mjcf.elements.sensors import add_sensors
from surefoot.formats.mjcf.elements.sleep import check_sleeping_bodies
from surefoot.formats.mjcf.elements.softness import contact_material
from surefoot.formats.mjcf.elements.tendons import add_tendons
from surefoot.formats.mjcf.elements.visuals import Visuals
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.composition import compose
from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.mjcf.unread import report_unread
from surefoot.formats.options import Options
from surefoot.formats.xml.tree import Element
from surefoot.model.builder.material import Material
from surefoot.model.builder.scene import SceneBuilder


def read_mjcf(root: Element, options: Options) -> tuple[SceneBuilder, Material]:
    """The model, and the material for a ground that is added to it."""
    reading = Reading(compose(root), options)
    reading.parts.timestep = reading.settings.timestep
    set_fluid(reading)

    contacts = reading.section("contact")
    geoms = Geoms(reading, paired_geoms(contacts))
    tree = TreeReader(reading, geoms, visuals := Visuals(reading, geoms)).read()
    Flexes(reading, tree, geoms, visuals).add()
    scale_to_total_mass(reading)
    add_contacts(reading, contacts, geoms.shapes)
    tendons = add_tendons(reading, tree)
    actuators = read_actuators(reading)
    supply_missing_inertia(reading, tree.elements)

    tune_springs(reading, tree)
    driven = {("joint", joint.name): joint.attributes for joint in tree.joints}
    driven |= {("tendon", name): tendon for name, tendon in tendons.items()}
    add_equalities(reading, tree)
    controls = add_actuators(reading, actuators, driven)
    narrow_limits(reading, driven)
    if options.control is not None:
        replace_actuators(reading, actuators, driven)

    apply_custom(reading)
    add_sensors(reading, tree, geoms)
    add_keyframes(reading, tree, actuators, controls)
    ground = _added_ground(reading)
    check_sleeping_bodies(reading, tree)
    refuse_plugins(reading)
    report_unread(reading)
    reading.refuse_losses()
    return reading.builder, ground


def _added_ground(reading: Reading) -> Material:
    """Like a plane with MuJoCo's defaults, but it holds up every geom that can touch anything."""
    plane = Attributes(reading.root.synthetic("geom"))
    return Material(condim=3, group=ALL_BITS, mask=ALL_BITS) | contact_material(reading, plane)

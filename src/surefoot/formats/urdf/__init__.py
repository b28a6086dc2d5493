"""Read a URDF file. `docs/urdf.md` states each rule."""

from surefoot.formats.adjust.motors import add_motors
from surefoot.formats.adjust.self_collision import join_mounted_robots
from surefoot.formats.options import Options
from surefoot.formats.urdf.joints import JointReader
from surefoot.formats.urdf.links import LinkReader, supply_missing_mass
from surefoot.formats.urdf.reading import Reading
from surefoot.formats.urdf.tree import Tree
from surefoot.formats.urdf.vocabulary import check_names
from surefoot.formats.xml.tree import Element
from surefoot.model.builder.scene import SceneBuilder


def read_urdf(robot: Element, options: Options) -> SceneBuilder:
    name = robot.text("name", "") or robot.path.stem
    builder = SceneBuilder(name, self_collision=bool(options.self_collision))
    reading = Reading(robot, builder, options)
    check_names(reading)
    reading.read_mujoco_options()
    tree, links, joints = Tree(reading), LinkReader(reading), JointReader(reading)
    for branch in tree.depth_first():
        links.add(branch.link, branch.parent, branch.pose)
        joints.add(branch.joint, branch.link.text("name"), branch.joint_type)
    motors = joints.finish()
    reading.report_unread()
    join_mounted_robots(builder.parts)
    supply_missing_mass(reading, tree.links)
    add_motors(builder, motors, options)
    return builder

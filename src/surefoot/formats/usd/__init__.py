"""Read a USD stage's UsdPhysics, in stages. `docs/usd.md` states each rule."""

from collections import defaultdict
from pathlib import Path

from surefoot.errors import FileError
from surefoot.formats.adjust.missing_inertia import supply_inertia
from surefoot.formats.options import Options
from surefoot.formats.usd.colliders import read_colliders
from surefoot.formats.usd.drives import TARGETS, Drives
from surefoot.formats.usd.filters import add_colliders, mark_robots
from surefoot.formats.usd.geometry import Geometries
from surefoot.formats.usd.joints import read_joints
from surefoot.formats.usd.links import Links
from surefoot.formats.usd.loops import add_reach_limits, close_loop
from surefoot.formats.usd.masses import body_mass, scaled_to_total
from surefoot.formats.usd.mimics import add_mimics
from surefoot.formats.usd.reading import Reading
from surefoot.formats.usd.scene import add_start, read_scene
from surefoot.formats.usd.stage import read_stage
from surefoot.formats.usd.tendons import Tendons
from surefoot.formats.usd.topology import spanning_tree
from surefoot.formats.usd.tree import add_branch, choose_base
from surefoot.formats.usd.unread import report_faults, report_unread
from surefoot.formats.usd.visuals import add_sites, add_visuals
from surefoot.model.builder.scene import SceneBuilder, draft
from surefoot.model.default_pose import joints_without_inertia


def read_usd(path: Path, options: Options, text: str | None = None) -> SceneBuilder:
    """`text` stands for the file's content."""
    reading = Reading(read_stage(path, options, text), options)
    report_faults(reading)
    read_scene(reading)
    links, geometries = Links(reading), Geometries(reading)
    joints = read_joints(reading, links)
    colliders, colliders_on = read_colliders(reading, links, geometries), defaultdict(list)
    for collider in colliders:
        colliders_on[collider.link].append(collider)

    branches, closures = spanning_tree(links, joints)
    base, dofs = choose_base(reading, branches), []
    masses = [body_mass(reading, branch.link, colliders_on[branch.link]) for branch in branches]
    for branch, mass in zip(branches, scaled_to_total(reading, masses), strict=True):
        dofs += add_branch(reading, branch, mass, options.floating if branch is base else None)
    sites = add_sites(reading, links, geometries)
    driven = {x for prim in reading.of_type(*TARGETS) for x in prim.targets(TARGETS[prim.type])}
    for joint in closures:
        dofs += close_loop(reading, joint, joint.prim.path in driven)
    for joint in joints:
        add_reach_limits(reading, joint)
    _supply_inertia(reading, links)
    mark_robots(reading, branches)

    add_mimics(reading, dofs)
    (drives := Drives(reading, dofs)).add(sites, Tendons(reading, links, dofs, sites).add())
    add_start(reading, links, dofs, drives.targets)
    add_colliders(reading, colliders, joints)
    add_visuals(reading, links, geometries)
    report_unread(reading)
    reading.refuse_losses()
    if not (links.bodies or colliders or options.unsupported == "skip"):
        raise FileError(
            f"{path} has no physics, since no prim has a RigidBodyAPI or a CollisionAPI; "
            'unsupported="skip" loads its looks alone'
        )
    return reading.builder


def _supply_inertia(reading: Reading, links: Links) -> None:
    if joints_without_inertia(draft(reading.builder)):
        prims = {link.name: prim for prim, link in links.bodies.items()}
        for body, fault, remedy in supply_inertia(reading.builder):
            reading.repair(prims.get(body) or prims[body.rpartition("_twin")[0]], fault, remedy)

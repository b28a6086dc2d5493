"""The vertices of cloth and solids at one pose. Each is a point of a rigid body."""

from dataclasses import dataclass

import numpy as np

from surefoot.compiler import Array, Index, argument, branch, function, loop, scratch, table
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Force, Motion
from surefoot.physics.vectors import ZERO, Vec3


@dataclass(slots=True)
class Vertex:
    body: Index
    rigid: Index
    deformable: Index
    dof: Index  # the first of a node's; −1 for any other vertex

    @staticmethod
    def at(vertex: Index) -> "Vertex":
        return table("vertex_table", Vertex)[vertex]


def tables(layout: Layout) -> Tables:
    model, rigid = layout.model, layout.body_rigid[layout.model.vertex_body]
    dofs = np.where(layout.is_node, layout.by_rigid(model.joint_v_start)[rigid], -1)
    return {
        "nvertex": model.nvertex,
        "vertex_table": np.c_[model.vertex_body, rigid, model.vertex_deformable, dofs],
        "vertex_offset": model.vertex_offset,
        "vertex_rest": model.vertex_rest,
    }


def arm_of(kinematics: Kinematics, vertex: Index) -> Vec3:
    return kinematics.arm(Vertex.at(vertex).body, table("vertex_offset", Vec3)[vertex])


class Vertices:
    @function
    def __init__(self, kinematics: Kinematics) -> None:
        self.arm, self.position = scratch(Vec3, "nvertex"), scratch(Vec3, "nvertex")
        for vertex in loop(0, argument("nvertex")):
            own = Vertex.at(vertex)
            with branch(own.dof > -1):
                self.arm[vertex] = ZERO
            with branch(own.dof < 0):
                self.arm[vertex] = arm_of(kinematics, vertex)
            self.position[vertex] = kinematics.position[own.rigid] + self.arm[vertex]
        self.velocity = self.rates(kinematics.velocity)

    @function
    def rates(self, motions: Array[Motion]) -> Array[Vec3]:
        """Each vertex's velocity, if the rigid bodies had these motions."""
        found = scratch(Vec3, "nvertex")
        for vertex in loop(0, argument("nvertex")):
            own = Vertex.at(vertex)
            with branch(own.dof > -1):
                found[vertex] = motions[own.rigid].linear
            with branch(own.dof < 0):
                found[vertex] = motions[own.rigid].at(self.arm[vertex]).linear
        return found

    @function
    def push(self, impulses: Array[Vec3], loads: Array[Force]) -> None:
        """Subtract the impulse on each vertex from its rigid body's entry of `loads`."""
        for vertex in loop(0, argument("nvertex")):
            own, load = Vertex.at(vertex), Force(ZERO, -impulses[vertex])
            with branch(own.dof > -1):
                loads.add(own.rigid, load)
            with branch(own.dof < 0):
                loads.add(own.rigid, load.acting_at(self.arm[vertex]))

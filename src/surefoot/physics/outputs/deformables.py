"""The outputs that give the shapes of cables, cloth, solids and soil."""

from surefoot.compiler import argument, function, loop
from surefoot.physics.deformable.ruts import visible_ruts
from surefoot.physics.deformable.vertices import Vertex, arm_of
from surefoot.physics.outputs.output import Output


class VertexPosition(Output):
    rows, entry, is_of_state = "nvertex", (3,), True

    @function
    def measure(self) -> None:
        kinematics = self.world.kinematics
        for vertex in loop(0, argument("nvertex")):
            origin = kinematics.position[Vertex.at(vertex).rigid]
            self.values[vertex] = origin + arm_of(kinematics, vertex)


class SoilHeight(Output):
    """The height of the middle of each cell, along x and then along y."""

    entry, is_of_state = ("nsoil_x", "nsoil_y"), True

    @function
    def measure(self) -> None:
        depths = visible_ruts(self.world.act).depths
        for cell in loop(0, argument("soil_cells")):
            self.values[cell] = -depths[cell]

"""Robots whose one mesh is a textured square, magenta at −x and green at +x."""

from PIL import Image

from mjcf_text import write_mjcf

# It stands in the plane y = 0, and has a point behind it so that it has a volume.
SQUARE = """mtllib square.mtl
usemtl paint
v -1 0 -1\nv 1 0 -1\nv 1 0 1\nv -1 0 1\nv 0 1 0
vt 0 0\nvt 1 0 0\nvt 1 1\nvt 0 1
f 1/1 2/2 3/-2 4/4
f 2 1 5\nf 3 2 5\nf 4 3 5\nf 1 4 5
"""


def painted_robot(folder, owner):
    """The path of a robot. The image's `owner` is its "mjcf" or "urdf" file, or its "mesh"."""
    (folder / "images").mkdir()
    image = Image.new("RGB", (8, 8), "lime")
    image.paste("magenta", (0, 0, 4, 8))
    image.save(folder / "images/halves.png")
    (folder / "square.obj").write_text(SQUARE)
    if owner == "mesh":
        (folder / "square.mtl").write_text("newmtl paint\nmap_Kd images/halves.png\n")
    if owner == "mjcf":
        rest = """<compiler texturedir="images"/><asset><mesh file="square.obj"/>
          <texture type="2d" file="halves.png"/><material name="m" texture="halves"/></asset>"""
        return write_mjcf(folder, '<geom type="mesh" mesh="square" material="m"/>', rest)
    material = '<material name="m"><texture filename="images/halves.png"/></material>'
    (path := folder / "robot.urdf").write_text(
        '<robot name="r"><link name="a"><visual><geometry><mesh filename="square.obj"/></geometry>'
        f"{material * (owner == 'urdf')}</visual></link></robot>"
    )
    return path

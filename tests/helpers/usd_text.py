"""Small USD stages, as text."""

import surefoot as sf

SI = 'metersPerUnit = 1\nupAxis = "Z"'
UNIT_MASS = "float physics:mass = 1; float3 physics:diagonalInertia = (0.1, 0.1, 0.1)"


def prim(kind, name, *lines, schemas="", meta=""):
    """`lines` may hold several properties, with "; " between."""
    applied = ", ".join(f'"{x}"' for x in schemas.split())
    content = "\n".join(lines).replace("; ", "\n")
    meta += f"\nprepend apiSchemas = [{applied}]" * bool(applied)
    return f'def {kind} "{name}" (\n{meta}\n)\n{{\n{content}\n}}\n'


def at(position=(0, 0, 0), angles=(0, 0, 0), scale=(1, 1, 1)):
    """The angles are in degrees."""
    return (
        f"double3 xformOp:translate = {position}; double3 xformOp:rotateXYZ = {angles}; "
        f"double3 xformOp:scale = {scale}; uniform token[] xformOpOrder = "
        '["xformOp:translate", "xformOp:rotateXYZ", "xformOp:scale"]'
    )


def body(name, *lines, schemas="", mass=UNIT_MASS, meta=""):
    applied = f"PhysicsRigidBodyAPI PhysicsMassAPI {schemas}"
    return prim("Xform", name, mass, *lines, schemas=applied, meta=meta)


def collider(kind, name, *lines, schemas=""):
    return prim(kind, name, *lines, schemas=f"PhysicsCollisionAPI {schemas}")


def joint(kind, name, first, second, *lines, schemas=""):
    """An end that is empty is the world."""
    ends = [f"rel physics:body{k} = </{x}>" for k, x in enumerate((first, second)) if x]
    return prim(f"Physics{kind}Joint", name, *ends, *lines, schemas=schemas)


def mesh_lines(mesh):
    return (
        f"point3f[] points = {[*map(tuple, mesh.vertices.tolist())]}; "
        f"int[] faceVertexCounts = {[3] * len(mesh.faces)}; "
        f"int[] faceVertexIndices = {mesh.faces.ravel().tolist()}"
    )


def stage(*prims, meta=SI):
    return f"#usda 1.0\n(\n{meta}\n)\n{''.join(prims)}"


def load(*prims, meta=SI, **options):
    return sf.loads(stage(*prims, meta=meta), **options)


def reported(model, text):
    return any(text in str(entry) for entry in model.report)

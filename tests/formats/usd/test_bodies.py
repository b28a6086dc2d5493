"""Masses, colliders, materials, filters and visuals."""

import itertools

import numpy as np
import pytest
import trimesh
from pxr import Gf, Sdf, Usd, UsdGeom, UsdPhysics

import surefoot as sf
from scenes import ell
from surefoot.geometry.pose import Pose
from surefoot.model.analysis.touching import Touching
from surefoot.view.meshes import collision_pieces, visual_pieces
from usd_text import at, body, collider, joint, load, mesh_lines, prim, reported, stage

BOUND = "rel material:binding:physics = </rubber>"
RUBBER = prim(
    "Material",
    "rubber",
    "float physics:density = 300; float physics:dynamicFriction = 0.7",
    "float physics:staticFriction = 0.9; float physics:restitution = 0.25",
    schemas="PhysicsMaterialAPI",
)


def test_masses_follow_the_precedence_that_pxr_computes():
    amounts = "", "float physics:density = 2000", "float physics:mass = 3"
    schemas, bodies = "PhysicsMassAPI MaterialBindingAPI", []
    for k, (own, first, bound) in enumerate(itertools.product(amounts, amounts, ("", BOUND))):
        shapes = (
            collider("Cube", name, at(place, angles), lines, schemas=schemas)
            for name, place, angles, lines in [
                ("a", (3, 0, 0), (0, 0, 0), first.replace("2000", "500").replace("3", "7000")),
                ("b", (0, 2, 1), (0, 0, 90), bound),
            ]
        )
        bodies.append(body(f"b{k}", at((k, 0, 0), (0, 30, 0)), *shapes, mass=own))
    model = sf.loads(text := stage(RUBBER, *bodies))
    (layer := Sdf.Layer.CreateAnonymous(".usda")).ImportFromString(text)
    opened, places = Usd.Stage.Open(layer), UsdGeom.XformCache()

    def cube(shape):
        found = UsdPhysics.RigidBodyAPI.MassInformation()
        found.volume, found.inertia = 8, Gf.Matrix3f(16 / 3)
        found.centerOfMass, found.localRot = Gf.Vec3f(0), Gf.Quatf(1)
        found.localPos = Gf.Vec3f(places.GetLocalTransformation(shape)[0].ExtractTranslation())
        return found

    for k in range(len(bodies)):
        own = UsdPhysics.RigidBodyAPI(opened.GetPrimAtPath(f"/b{k}"))
        mass, moments, centre, _ = own.ComputeMassProperties(cube)
        assert model.body_mass[k + 1] == pytest.approx(mass, rel=1e-5)
        np.testing.assert_allclose(model.body_com[k + 1], centre, atol=1e-5)
        np.testing.assert_allclose(
            np.linalg.eigvalsh(model.body_inertia[k + 1]), sorted(moments), 1e-4
        )


def test_a_bodys_scale_moves_its_centre_and_leaves_its_given_inertia():
    mass = (
        "float physics:mass = 2; point3f physics:centerOfMass = (1, 1, 1); "
        "float3 physics:diagonalInertia = (1, 2, 2.5); "
        "quatf physics:principalAxes = (0.7071068, 0, 0, 0.7071068)"
    )
    model = load(
        body("a", at(scale=(1, 2, 3)), mass=mass), body("b", mass="float physics:mass = 5")
    )
    assert model.body_com[1].tolist() == [1, 2, 3]
    np.testing.assert_allclose(model.body_inertia[1], np.diag([2, 1, 2.5]), atol=1e-12)
    np.testing.assert_allclose(model.body_inertia[2], 0.02 * np.eye(3), atol=1e-15)


BOX = mesh_lines(trimesh.creation.box((1, 2, 4)).apply_translation((1, 0, 0)))
APPROXIMATION = 'uniform token physics:approximation = "{}"'


def test_colliders_are_where_pxr_bounds_them_at_any_scale():
    forms = {
        "Cube": "double size = 3",
        "Sphere": "double radius = 0.5",
        "Mesh": BOX,
        "Cylinder": 'double radius = 0.3; double height = 5; uniform token axis = "X"',
        "Cone": 'double radius = 0.3; double height = 5; uniform token axis = "X"',
    }
    scales = (2, 2, 2), (1, 3, 3), (-1, 2, 2)
    shapes = [
        collider(kind, f"{kind}{k}", lines, at((1, 2, 3), (0, 90, 90), scale))
        for (kind, lines), (k, scale) in itertools.product(forms.items(), enumerate(scales))
    ]
    shapes.append(collider("Capsule", "pill", 'uniform token axis = "Y"', at(scale=(2, 2, 2))))
    text = stage(body("a", at((5, 0, 0), (90, 0, 0), (2, 2, 2)), *shapes))
    (layer := Sdf.Layer.CreateAnonymous(".usda")).ImportFromString(text)
    opened, model = Usd.Stage.Open(layer), sf.loads(text, strict=True)
    assert model.shape_types[3:6] == ("sphere", "ellipsoid", "ellipsoid")
    pose = Pose(model.default_q[:3], model.default_q[3:])
    for name, piece in zip(model.shape_names, collision_pieces(model), strict=True):
        shape = UsdGeom.Boundable(opened.GetPrimAtPath(f"/a/{name}"))
        matrix = shape.ComputeLocalToWorldTransform(0)
        bounds = UsdGeom.Boundable.ComputeExtentFromPlugins(shape, 0, matrix)
        points = piece.vertices @ pose.matrix.T + pose.position
        np.testing.assert_allclose([points.min(0), points.max(0)], bounds, atol=0.03, err_msg=name)
    cone = load(body("a", collider("Cone", "cone"), mass=""))
    assert cone.body_mass[1] == pytest.approx(2000 * np.pi / 3, rel=1e-6)
    np.testing.assert_allclose(cone.body_com[1], [0, 0, -0.5], atol=1e-9)


def test_a_sheared_box_keeps_its_volume_and_a_squashed_capsule_is_a_repair():
    turned = collider("Cube", "box", at(angles=(0, 0, 30)))
    model = load(body("a", at(scale=(1, 3, 1)), turned, mass=""))
    assert model.shape_types == ("hull",) and model.body_mass[1] == pytest.approx(24_000)
    with pytest.warns(sf.SurefootWarning, match="/pill: a capsule cannot take its scale"):
        load(collider("Capsule", "pill", at(scale=(1, 2, 1))))


def test_a_mesh_follows_its_approximation():
    def meshes(*kinds):
        concave, api = mesh_lines(ell()), "PhysicsMeshCollisionAPI"
        return [collider("Mesh", x, concave, APPROXIMATION.format(x), schemas=api) for x in kinds]

    kinds = "none", "convexHull", "boundingCube", "boundingSphere"
    group = collider("Xform", "group", prim("Mesh", "inner", BOX))
    off = collider("Cube", "off", "bool physics:collisionEnabled = 0")
    model = load(*meshes(*kinds, "convexDecomposition"), body("a", *meshes(*kinds), group, off))
    still, moving = (
        ("mesh", "hull", "box", "sphere", "mesh"),
        ("hull", "hull", "box", "sphere", "hull"),
    )
    assert model.shape_types == still + moving
    np.testing.assert_allclose(model.shape_size[2:4], [[1, 1, 0.5], [1.5, 0, 0]])
    np.testing.assert_allclose(model.shape_offset[2:4], [[1, 1, 0.5]] * 2)
    assert load(*meshes("none"), convex=True).shape_types == ("hull",)
    with pytest.warns(sf.SurefootWarning, match="needs decompose=True"):
        load(body("a", *meshes("convexDecomposition")))


@pytest.mark.slow
def test_decompose_cuts_a_concave_mesh():
    model = load(body("a", collider("Mesh", "ell", mesh_lines(ell())), mass=""), decompose=True)
    assert model.nshape > 1 and model.body_mass[1] == pytest.approx(3000, rel=0.1)


def test_concave_and_left_handed_faces_are_cut_into_triangles():
    outline = [(2, 1, 0), (1, 1, 0), (1, 2, 0), (0, 2, 0), (0, 0, 0), (2, 0, 0)]
    lines = f"point3f[] points = {outline}; int[] faceVertexCounts = [6, 4]"
    faces = "int[] faceVertexIndices = [0, 1, 2, 3, 4, 5, 1, 2, 3, 4]"
    model = load(body("a", prim("Mesh", "m", lines, faces, 'token orientation = "leftHanded"')))
    drawn = trimesh.Trimesh(*visual_pieces(model)[0][1:3], process=False)
    assert drawn.area == pytest.approx(3 + 1.5) and (drawn.face_normals[:, 2] < 0).all()


def test_materials_give_friction_and_restitution_and_a_plane_faces_up():
    bound = "MaterialBindingAPI"
    floor = collider("Plane", "floor", 'uniform token axis = "Y"', BOUND, schemas=bound)
    ball = body("a", at((0, 9, 0)), BOUND, collider("Sphere", "ball"), schemas=bound)
    model = load(RUBBER, floor, ball, collider("Cube", "plain"), meta="metersPerUnit = 1")
    assert model.shape_friction.tolist() == [0.7, 1, 0.7] and reported(model, "static friction")
    assert model.shape_restitution.tolist() == [0.25, 0, 0.25]
    np.testing.assert_allclose(
        Pose(rotation=model.shape_orientation[0]).matrix[:, 2], [0, 0, 1], atol=1e-12
    )


def touching(model):
    pairs = np.argwhere(np.triu(Touching(model).allows(*np.indices([model.nshape] * 2))))
    return {"".join(sorted(model.shape_names[k] for k in pair)) for pair in pairs}


def balls(names, *lines, schemas=""):
    return body(names.upper(), *(collider("Sphere", x) for x in names), *lines, schemas=schemas)


def test_filtered_pairs_and_groups_keep_apart_exactly_what_they_name():
    def group(name, members, *lines):
        return prim(
            "PhysicsCollisionGroup", name, f"rel collection:colliders:includes = {members}", *lines
        )

    filtered = "rel physics:filteredPairs = [</CD/c>, </s>]"
    model = load(
        balls("a", filtered, schemas="PhysicsFilteredPairsAPI"),
        *map(balls, ["b", "cd", "e", "f"]),
        *(collider("Cube", x) for x in "st"),
        group("one", "[</B>, </CD/d>]", "rel physics:filteredGroups = [</one>, </two>]"),
        group("two", "</t>", 'string physics:mergeGroup = "both"'),
        group("three", "</E>", 'string physics:mergeGroup = "both"'),
        group(
            "four",
            "</F>",
            "rel physics:filteredGroups = </one>; bool physics:invertFilteredGroups = 1",
        ),
    )
    every = {a + b for a, b in itertools.combinations("abcdefst", 2)} - {"cd", "st"}
    apart = "ac as bd bt dt be de af cf ef fs ft"
    assert every - touching(model) == set(apart.split())


@pytest.mark.parametrize(
    ("flag", "option", "pairs"),
    [(1, None, {"ac", "bc"}), (0, None, set()), (0, True, {"ac", "bc"}), (1, False, set())],
)
def test_jointed_bodies_and_articulations_follow_their_flags(flag, option, pairs):
    parts = [balls(name) for name in "abc"]
    parts += [joint("Revolute", "j", "r/A", "r/B")]
    parts += [joint("Revolute", "k", "r/B", "r/C", "bool physics:collisionEnabled = 1")]
    own = f"bool physxArticulation:enabledSelfCollisions = {flag}"
    robot = prim("Xform", "r", own, *parts, schemas="PhysicsArticulationRootAPI")
    found = touching(load(robot, balls("z"), self_collision=option))
    assert found == pairs | {"az", "bz", "cz"}


def test_kinematic_disabled_and_nested_bodies():
    model = load(
        balls("a", at((0, 0, 2)), "bool physics:kinematicEnabled = 1"),
        balls("b", "bool physics:rigidBodyEnabled = 0"),
        balls(
            "c", at((1, 0, 0)), balls("d", at((1, 0, 0)), "bool physxRigidBody:disableGravity = 1")
        ),
        body("world"),
    )
    assert model.body_names == ("world", "A", "C", "D", "/world")
    assert model.shape_body.tolist() == [0, 1, 2, 3] and model.body_mocap.tolist() == [
        0,
        1,
        0,
        0,
        0,
    ]
    assert model.default_q[7] == 2 and model.body_gravity_compensation.tolist() == [0, 0, 0, 1, 0]


def test_visuals_take_their_materials_colour_and_hidden_ones_are_not_drawn():
    paint = prim(
        "Material", "paint", prim("Shader", "s", "color3f inputs:diffuseColor = (0, 0.5, 1)")
    )
    looks = [
        prim(
            "Mesh",
            "m",
            BOX,
            "rel material:binding = </paint>",
            at(scale=(1, -2, 1)),
            schemas="MaterialBindingAPI",
        ),
        prim("Xform", "hidden", 'token visibility = "invisible"', prim("Cube", "c")),
        prim("Xform", "guides", 'uniform token purpose = "guide"', prim("Cube", "c")),
        prim("Mesh", "broken"),
        prim("Sphere", "imu", at((0, 0, 1)), schemas="MjcSiteAPI"),
    ]
    model = load(paint, body("a", *looks), strict=True)
    (piece,) = visual_pieces(model)
    assert piece.colour == (0, 0.5, 1, 1) and reported(model, "/a/broken: is not drawn")
    assert trimesh.Trimesh(*piece[1:3]).volume == pytest.approx(16)
    assert model.site_names == ("imu",) and model.site_offset[0, 2] == 1

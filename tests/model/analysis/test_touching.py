import numpy as np
import pytest

import surefoot as sf
from scenes import tangle
from surefoot.model.analysis.touching import Touching


def table(model):
    shapes = np.arange(model.nshape)
    return Touching(model).allows(shapes[:, None], shapes)


def by_the_rules(model, a, b):
    """One pair at a time, by walking up the tree."""
    one, other = model.shape_body[[a, b]]
    group, mask = model.shape_group, model.shape_mask

    def piece(body):
        return body if body == 0 or body in model.joint_body else piece(model.body_parent[body])

    def hangs_from(child, body):
        parent = model.body_parent[piece(child)]
        return piece(child) and parent and (piece(parent) or parent) == (piece(body) or body)

    surfaces = [model.shape_body[s] for s in (a, b) if model.shape_types[s] == "plane"]
    if piece(one) == piece(other) or len(surfaces) == 2:
        return False
    if not (group[a] & mask[b] or group[b] & mask[a]):
        return False
    if {one, other} in map(set, model.excluded_bodies):
        return False
    if surfaces and not piece(surfaces[0]):
        return True
    are_one_robot = model.body_robot[one] == model.body_robot[other] != 0
    return not (are_one_robot or hangs_from(one, other) or hangs_from(other, one))


@pytest.mark.parametrize("seed", range(20))
def test_the_rules_the_classes_and_the_partners_agree(seed):
    model = tangle(seed)
    touching, allowed, shapes = Touching(model), table(model), range(model.nshape)
    assert allowed.tolist() == [[by_the_rules(model, a, b) for b in shapes] for a in shapes]
    classes, by_class = touching.classes()
    are_apart = touching.shape_piece[:, None] != touching.shape_piece
    np.testing.assert_array_equal(by_class[np.ix_(classes, classes)] & are_apart, allowed)
    for share in (0, 0.2, 0.5, 1):
        among = np.random.default_rng(seed).random(model.nshape) < share
        np.testing.assert_array_equal(touching.has_partner(among), among & (allowed & among).any(1))


@pytest.mark.parametrize(("self_collision", "own"), [(False, []), (True, [("base", "hand")])])
def test_an_arm_on_a_table(self_collision, own):
    builder = sf.Builder(self_collision=self_collision)
    builder.add_ground()
    builder.add_body("base")
    builder.add_joint(builder.add_body("arm", "base"), "revolute")
    builder.add_joint(builder.add_body("hand", "arm"), "revolute")
    for name in ("base", "arm", "hand"):
        builder.add_shape(name, "sphere", 0.1)
    builder.add_particle("ball")
    builder.exclude("ball", "arm")
    model = builder.build()
    pairs = model.shape_body[np.argwhere(np.triu(table(model)))]
    expected = {("world", "arm"), ("world", "hand"), *own}
    expected |= {(name, "ball") for name in ("world", "base", "hand")}
    assert {(model.body_names[a], model.body_names[b]) for a, b in pairs} == expected


def test_loose_bodies_share_a_class():
    builder = sf.Builder()
    builder.add_ground()
    for k in range(50):
        builder.add_particle(f"{k}", (k, 0, 1), radius=0.1)
    assert Touching(builder.build()).classes()[1].shape == (2, 2)

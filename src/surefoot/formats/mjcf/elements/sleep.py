"""Check the bodies that start asleep. Surefoot has no sleep, which matches only those at rest."""

from dataclasses import replace

import numpy as np

from surefoot.formats.mjcf.elements.bodies import Tree
from surefoot.formats.mjcf.reading import Reading
from surefoot.model.analysis.shapes import depths_in, overlapping_bodies
from surefoot.model.builder.scene import draft
from surefoot.model.default_pose import body_trees
from surefoot.model.model import Model

_GAP = 2e-3  # m: a body rests on what is this near below it
_MAX_LAYERS = 64  # of a stack, since each takes a search


def check_sleeping_bodies(reading: Reading, tree: Tree) -> None:
    """Report as unsupported those that would move, since MuJoCo holds them until touched."""
    sleepers = {n: x for n, x in tree.elements.items() if x.attributes.get("sleep") == "init"}
    if not (sleepers and reading.settings.sleeps):
        return
    model = draft(reading.builder)
    trees = body_trees(model)[model.joint_body]
    numbers = {model.body_names.index(name): element for name, element in sleepers.items()}
    loose = {
        int(body): int(start)
        for body, kind, start in zip(trees, model.joint_types, model.joint_q_start, strict=True)
        if body in numbers and kind == "free" and (trees == body).sum() == 1
    }
    resting = loose.keys() - _falling(model, loose)
    for body, element in numbers.items():
        if body in resting:
            reading.note("assumed", element, "starts awake, and at rest")
        elif body in trees:
            cause = "a body that starts asleep must be a free rigid one that rests on something"
            reading.unsupported(element, cause, "it starts awake")


def _falling(model: Model, starts: dict[int, int]) -> set[int]:
    """The free bodies that rest on nothing. `starts` has each one's first index in q."""
    if not model.gravity.any():
        return set()
    falling, trees = set(starts), body_trees(model)
    surfaces = np.flatnonzero(np.isin(np.array(model.shape_types, str), ["plane", "heightfield"]))
    for _ in range(_MAX_LAYERS):
        q = model.default_q.copy()
        for body in falling:
            q[starts[body] :][:3] += _GAP * model.gravity / np.linalg.norm(model.gravity)
        lowered = replace(model, default_q=q)
        held = {body for surface in surfaces.tolist() for body in depths_in(lowered, surface)}
        for pair in trees[np.reshape(overlapping_bodies(lowered, _GAP / 10), (-1, 2)).astype(int)]:
            if not falling.issuperset(pair):
                held.update(pair)
        if falling.isdisjoint(held):
            break
        falling -= held
    return falling

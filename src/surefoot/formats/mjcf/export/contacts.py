"""Write which geoms touch, and with what friction where MuJoCo would mix it otherwise.

The masks stay the model's own as far as they can, so that the file can be part of another scene.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.formats.mjcf.elements.geoms import ALL_BITS, LEAST_CONDIM
from surefoot.formats.mjcf.export.document import Document, softness, unless
from surefoot.formats.mjcf.export.geoms import frictions, geom_condims, least_condim
from surefoot.formats.mjcf.export.options import friction_mix
from surefoot.formats.mjcf.parse.limits import MAX_PAIRS
from surefoot.model.analysis.touching import Touching
from surefoot.model.model import Model
from surefoot.model.softness import HARD, mixed_softness, stored_softness
from surefoot.model.types import FRICTION_MIXES


def add_contacts(document: Document) -> None:
    model, touching = document.model, Touching(document.model)
    groups, masks = _bits(model, touching)
    for geom, *bits in zip(document.geoms, groups, masks, strict=True):
        contype, conaffinity = np.array(bits, np.uint32).view(np.int32)
        document.set(geom, contype=unless(contype, 1), conaffinity=unless(conaffinity, 1))
    for k, (a, b) in enumerate(model.pair_shapes):
        soft, ratios = softness(model, "pair", k), _ratios(model, "pair")[k]
        amounts = {x: getattr(model, f"pair_{x}")[k] for x in ("margin", "gap", "adhesion")}
        _add_pair(document, (a, b), model.pair_friction[k], ratios, soft, **amounts)

    written = {frozenset(pair) for pair in model.pair_shapes.tolist()}
    more = _more_exclusions(model, touching, groups, masks)
    for bodies in dict.fromkeys(map(tuple, np.sort(np.r_[model.excluded_bodies, more]).tolist())):
        first, second = (model.body_names[body] for body in bodies)
        document.add("contact", "exclude", body1=first, body2=second)
    for a, b in _wrongly_excluded(model, touching, more):
        _add_mixed_pair(document, a, b, written)
    for a, b in _wrongly_mixed(model, touching):
        if len(written) >= MAX_PAIRS:
            what = f"our mix of two frictions, past {MAX_PAIRS:,} pairs of shapes, from body"
            document.lose(what, model.body_names[model.shape_body[a]])
            break
        _add_mixed_pair(document, a, b, written)


def _bits(model: Model, touching: Touching) -> tuple[Integers, Integers]:
    """Each geom's `contype` and `conaffinity`.

    A robot that passes through itself gets a bit of its own in the place of bit 0.
    """
    groups, masks = model.shape_group.copy(), model.shape_mask.copy()
    both = np.r_[groups, masks]
    used = np.bitwise_or.reduce(both[both != ALL_BITS], initial=1)
    free = [1 << k for k in range(31) if not used >> k & 1]
    robots = model.body_robot[model.shape_body] * ~touching.is_ground * ((groups | masks) != 0)
    for robot in np.unique(robots[robots > 0]):
        own = robots == robot
        is_plain = (model.shape_group[own] == 1).all() and (model.shape_mask[own] == 1).all()
        if free and is_plain and np.ptp(touching.shape_piece[own]):
            groups[own] = bit = free.pop(0)
            masks[~own & (masks & 1 > 0)] |= bit
    return groups, masks


def _more_exclusions(model: Model, touching: Touching, groups: Integers, masks: Integers) -> Any:
    """(count, 2): bodies with shapes that MuJoCo would let touch, and we do not."""
    classes, allowed = touching.classes()
    shapes = np.unique(classes, return_index=True)[1]
    body, piece = model.shape_body[shapes], touching.shape_piece[shapes]
    above = touching.body_piece[model.body_parent[piece]] * (piece > 0)
    is_parent = (above[:, None] == piece) & (piece > 0)  # MuJoCo's own filter
    matches = (groups[shapes, None] & masks[shapes]) != 0
    has_dofs = touching.has_dofs[shapes]
    wrong = (matches | matches.T) & ~allowed & ~(is_parent | is_parent.T)
    wrong &= (piece[:, None] < piece) & (has_dofs[:, None] | has_dofs)
    found = {*map(tuple, np.sort(body[np.argwhere(wrong)]).tolist())}
    found -= {*map(tuple, np.sort(model.excluded_bodies).tolist())}
    return np.array(sorted(found), np.int64).reshape(-1, 2)


def _wrongly_excluded(model: Model, touching: Touching, bodies: Integers) -> Iterator[Any]:
    """The pairs of shapes that touch although their `bodies` are excluded.

    A robot passes through its own static base, but not through a ground on that base.
    """
    has_ground = np.isin(bodies, model.shape_body[touching.is_ground]).any(axis=1)
    for pair in bodies[has_ground]:
        first, second = (np.flatnonzero(model.shape_body == body) for body in pair)
        rows, columns = np.nonzero(touching.allows(first[:, None], second))
        yield from zip(first[rows], second[columns], strict=True)


def _wrongly_mixed(model: Model, touching: Touching) -> Iterator[Any]:
    """The pairs that may touch, and whose friction is not what MuJoCo's rule would make it."""
    own, ratios = frictions(model), _ratios(model, "shape")
    is_alike = not model.nshape or not np.ptp(np.c_[own, model.shape_condim], axis=0).any()
    is_mujocos = model.shape_condim.all() and len({*model.shape_fricmix}) == 1
    if (is_alike or is_mujocos) and (ratios == 1).all():
        return
    condims = geom_condims(model)
    classes, allowed = touching.classes()
    mix, mixes = FRICTION_MIXES.index(friction_mix(model)), _mixes(model)
    for a in range(model.nshape):
        is_apart = touching.shape_piece != touching.shape_piece[a]
        others = a + np.flatnonzero((allowed[classes[a], classes] & is_apart)[a:])
        theirs = _by_mujocos_rule(model, condims, np.full(len(others), mix), a, others)
        differs = ~np.isclose(_mixed_friction(model, mixes, a, others), theirs, rtol=1e-9, atol=0)
        differs[:, ::2] |= (ratios[a] * ratios[others] != 1) & (theirs[:, ::2] > 0)
        yield from ((a, b) for b in others[differs.any(axis=1)])


def _ratios(model: Model, part: str) -> Floats:
    """(rows, 2): the anisotropies of sliding and of rolling."""
    return np.stack([getattr(model, f"{part}_{x}anisotropy") for x in ("", "rolling_")], axis=1)


def _mixes(model: Model) -> Integers:
    return np.array([*map(FRICTION_MIXES.index, model.shape_fricmix)], np.int64)


def _by_mujocos_rule(model: Model, condims: Integers, mix: Integers, a: int, b: Integers) -> Floats:
    """MuJoCo's friction between shape `a` and each of `b`. `mix` indexes `FRICTION_MIXES`."""
    own = np.c_[frictions(model), condims]
    lead = np.sign(model.shape_priority[a] - model.shape_priority[b])[:, None]
    first, second = np.where(lead >= 0, own[a], own[b]), np.where(lead <= 0, own[b], own[a])
    most = np.maximum(first, second)
    mixed = np.choose(mix[:, None], [most, np.sqrt(first * second), np.minimum(first, second)])
    return np.asarray(mixed[:, :3] * (most[:, 3:] >= LEAST_CONDIM))


def _mixed_friction(model: Model, mixes: Integers, a: int, b: Integers) -> Floats:
    """Our own rule, which "Materials" in `docs/contact.md` states."""
    own, condims = frictions(model), model.shape_condim
    means = (own[a] + own[b]) / 2
    means[:, 0] = own[a, 0] * own[b, 0] / np.where(means[:, 0] > 0, means[:, 0], 1)
    mix = np.maximum(mixes[a], mixes[b])
    theirs = _by_mujocos_rule(model, np.where(condims, condims, 3), mix, a, b)
    return np.where((condims[a] | condims[b] > 0)[:, None], theirs, means)


def _add_mixed_pair(document: Document, a: int, b: int, written: set[frozenset[int]]) -> None:
    """A pair with the contact that the two shapes have without one."""
    if (key := frozenset((int(a), int(b)))) in written:
        return
    written.add(key)
    model, both = document.model, [a, b]
    priorities, is_series = model.shape_priority[both], bool(model.shape_in_series[both].any())
    own = [stored_softness(model, "shape", shape) for shape in both]
    soft = mixed_softness(own, priorities.tolist(), is_series)
    _add_pair(
        document,
        (a, b),
        _mixed_friction(model, _mixes(model), a, np.array([b]))[0],
        _ratios(model, "shape")[both].prod(axis=0),
        {} if soft == HARD else soft._asdict(),
        margin=model.shape_margin[both].sum(),
        gap=model.shape_gap[both].sum(),
        adhesion=model.shape_adhesion[both] @ (priorities == priorities.max()),
    )


def _add_pair(
    document: Document,
    shapes: tuple[int, int],
    friction: Floats,
    ratios: Floats,
    soft: dict[str, Any],
    **amounts: float,
) -> None:
    document.add(
        "contact",
        "pair",
        geom1=document.geom_name(shapes[0]),
        geom2=document.geom_name(shapes[1]),
        condim=unless(least_condim(friction) if friction.any() else 1, 3),
        friction=friction[[0, 0, 1, 2, 2]] * [1, ratios[0], 1, 1, ratios[1]],
        **{name: unless(value) for name, value in amounts.items()},
        **soft,
    )

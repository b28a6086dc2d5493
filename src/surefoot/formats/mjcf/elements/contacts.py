"""Which geoms touch: `<exclude>`, `<pair>`, and where MuJoCo's filter is looser than ours."""

from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np

from surefoot.checks import Floats
from surefoot.formats.mjcf.elements.geoms import LEAST_CONDIM
from surefoot.formats.mjcf.elements.softness import contact_gap, contact_margin, contact_softness
from surefoot.formats.mjcf.parse.attributes import Attributes, error_at
from surefoot.formats.mjcf.parse.limits import MAX_PAIRS
from surefoot.formats.mjcf.parse.settings import PAIR_FRICTION
from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.xml.tree import Element
from surefoot.model.builder.material import CONDIMS, by_direction
from surefoot.model.builder.parts import WORLD, Pair, Parts, Shape
from surefoot.model.softness import checked_softness, mixed_softness
from surefoot.model.types import SURFACES


def paired_geoms(elements: list[Element]) -> set[str]:
    pairs = [element for element in elements if element.tag == "pair"]
    return {pair.attributes.get(end, "") for pair in pairs for end in ("geom1", "geom2")} - {""}


def add_contacts(reading: Reading, elements: list[Element], shapes: dict[str, list[str]]) -> None:
    """`shapes` are the names of each named geom's shapes."""
    pairs = _Pairs(reading)
    for element in elements:
        if element.tag == "exclude":
            with reading.if_supported(exclude := reading.open(element), exerts_force=False):
                ends = [reading.names.referred(exclude, end, "body") for end in ("body1", "body2")]
                if ends[0] != ends[1]:
                    reading.builder.exclude(*ends)
        elif element.tag == "pair":
            with reading.if_supported(pair := reading.open(element, "pair")):
                ends = [reading.names.referred(pair, end, "geom") for end in ("geom1", "geom2")]
                pairs.add_written(pair, shapes[ends[0]], shapes[ends[1]])
    pairs.add_parents_and_children()


class _Pairs:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._parts = reading, reading.parts
        self._body = {shape.name: shape.body for shape in self._parts.shapes}
        self._known: set[frozenset[str]] = set()

    def add_written(self, pair: Attributes, firsts: list[str], seconds: list[str]) -> None:
        reading, (friction, extra) = self._reading, by_direction(self._friction(pair))
        extra |= {"adhesion": pair.number("adhesion", 0), "gap": contact_gap(pair)}
        if extra["adhesion"] < 0:
            raise pair.error("adhesion must not be negative")
        margin = contact_margin(reading, pair)
        softness = checked_softness("", **contact_softness(reading, pair))
        for names in product(firsts, seconds):
            if self._is_one_robot(*(self._body[name] for name in names)):
                reading.note("ignored", pair.element, "left out, because self_collision=False")
                break
            if names[0] == names[1] or frozenset(names) in self._known:
                reading.note("ignored", pair.element, "repeats a pair, or has one geom twice")
                break
            self._add(pair.element, Pair(names, friction, margin, softness, extra=extra))

    def _friction(self, pair: Attributes) -> Floats:
        given = pair.leading("friction", PAIR_FRICTION)
        if (forced := self._reading.settings.forced_friction) is not None:
            given = forced.copy()
        if (condim := pair.whole("condim", 3)) not in CONDIMS or (given < 0).any():
            raise pair.error("condim must be 1, 3, 4 or 6, and friction must not be negative")
        given *= condim >= np.repeat(LEAST_CONDIM, [2, 1, 2])
        if self._reading.options.friction is not None:
            given[:2] = self._reading.options.friction
        return given

    def _is_one_robot(self, first: str, second: str) -> bool:
        robots = [None if x == WORLD else self._parts.bodies[x].robot for x in (first, second)]
        return robots[0] is not None and robots[0] == robots[1]

    def _add(self, cause: Element, pair: Pair) -> None:
        if len(self._parts.pairs) >= MAX_PAIRS:
            raise error_at(cause, f"the model would have more than {MAX_PAIRS:,} pairs of shapes")
        self._known.add(frozenset(pair.shapes))
        # `add_pair` would look through every shape and pair each time.
        self._parts.pairs.append(pair)

    def add_parents_and_children(self) -> None:
        """Add a pair wherever MuJoCo lets a body touch its parent and Surefoot would not.

        Surefoot lets a jointed body pass through any parent but the world. MuJoCo does not if that
        parent is static, or if the flag `filterparent` is off. It counts a mocap body, with all
        that is fixed to it, as a moving parent.
        """
        parts, jointed = self._parts, {joint.body for joint in self._parts.joints.values()}
        piece = _weld_roots(parts)
        end = {name: name if above == WORLD else above for name, above in piece.items()}
        shapes_of = defaultdict(list)
        for number, shape in enumerate(parts.shapes):
            is_ground = shape.type in SURFACES and piece[shape.body] == WORLD
            if not is_ground and shape.group | shape.mask:
                shapes_of[end[shape.body]].append(number)
        excluded = set(map(frozenset, parts.exclusions))
        for name, body in parts.bodies.items():
            is_filtered = piece[body.parent] != WORLD and self._reading.is_on("filterparent")
            if name not in jointed or body.parent == WORLD or is_filtered:
                continue
            if self._is_one_robot(name, body.parent):
                continue
            for numbers in product(shapes_of[end[body.parent]], shapes_of[name]):
                a, b = (parts.shapes[number] for number in numbers)
                if a.group & b.mask | b.group & a.mask and {a.body, b.body} not in excluded:
                    names = self._named(numbers[0]), self._named(numbers[1])
                    if frozenset(names) not in self._known:
                        self._add(self._reading.root, _mixed_pair(names, a, b))

    def _named(self, number: int) -> str:
        shapes = self._parts.shapes
        if not shapes[number].name:
            name = self._reading.names.new("geom", f"{shapes[number].body}_geom")
            shapes[number] = replace(shapes[number], name=name)
        return shapes[number].name


def _weld_roots(parts: Parts) -> dict[str, str]:
    """For each body, the nearest on the way to the world that MuJoCo can move, or the world."""
    jointed, roots = {joint.body for joint in parts.joints.values()}, {WORLD: WORLD}
    for name, body in parts.bodies.items():
        roots[name] = name if name in jointed or body.mocap else roots[body.parent]
    return roots


def _mixed_pair(names: tuple[str, str], a: Shape, b: Shape) -> Pair:
    """The contact that the two shapes would have without a pair."""
    priorities = a.priority, b.priority
    softness = mixed_softness((a.softness, b.softness), priorities, a.extra["in_series"])
    leaders = [x for x in (a, b) if x.priority == max(priorities)]
    extra = {name: a.extra[name] * b.extra[name] for name in ("anisotropy", "rolling_anisotropy")}
    extra["adhesion"] = sum(x.extra["adhesion"] for x in leaders)
    extra["gap"] = a.extra["gap"] + b.extra["gap"]
    return Pair(names, _mixed_friction(leaders), a.margin + b.margin, softness, extra=extra)


def _mixed_friction(leaders: list[Shape]) -> Floats:
    """Mix the frictions of the `leaders`: the one or two shapes with the highest priority."""
    frictions = [(x.friction, x.torsional_friction, x.rolling_friction) for x in leaders]
    least, most = np.min(frictions, axis=0), np.max(frictions, axis=0)
    mixed = {"max": most, "geometric": np.sqrt(least * most), "min": least}[leaders[0].fricmix]
    return np.asarray(mixed * (max(x.condim for x in leaders) >= LEAST_CONDIM))

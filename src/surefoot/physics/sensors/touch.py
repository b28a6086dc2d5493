"""Touch sensors, by MuJoCo's rule.

A contact of a site's body counts if a ray meets the site. The ray starts in the middle of the
overlap and leaves the body along the contact's normal, so a thin skin feels a contact of any depth.
"""

from collections.abc import Callable, Iterator

import numpy as np

from surefoot.compiler import (
    Index,
    Real,
    branch,
    detach,
    maximum,
    real,
    scratch,
    table,
    when,
    where,
)
from surefoot.model.subjects import sensed_bodies
from surefoot.physics.jacobians.contacts import Contacts
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.part import Solution
from surefoot.physics.rays import spans
from surefoot.physics.rays.spans import NOWHERE, Ray, Span
from surefoot.physics.sensors.mounts import Frame, Readings, mounts
from surefoot.physics.vectors import Vec3
from surefoot.physics.world import World

# A site is often just the shape that touches, and rounding must not put a contact outside it. So it
# grows by this many metres, and by this share of its distance from the origin.
_SLACK, _ROUNDING = 1e-5, 1e-6

_SPANS: dict[str, Callable[[Ray, Vec3], Span]] = {
    "sphere": lambda ray, size: spans.ball(ray, size.x),
    "capsule": lambda ray, size: spans.capsule(ray, size.x, size.y),
    "cylinder": lambda ray, size: spans.cylinder(ray, size.x, size.y),
    "ellipsoid": spans.ellipsoid,
    "box": spans.box,
}


def tables(layout: Layout) -> Tables:
    model, owners = layout.model, sensed_bodies(layout.model).astype(float)
    return {
        "site_form": np.array([*map(list(_SPANS).index, model.site_types)], np.int64),
        "site_owner": owners[model.site_body],
        "shape_owner": owners[model.contact_bodies],
        "site_size": model.site_size,
        "shape_is_surface": np.r_[layout.touching.is_surface, np.zeros(model.nvertex + 1)],
    }


def touches(world: World, solution: Solution) -> Readings:
    totals, frames = scratch(Real, "nreading"), scratch(Frame, "nsite")
    for mount in mounts("touch"):
        totals[mount.start] = 0.0
        frames[mount.target] = detach(Frame.of(world, mount.target, solution.kinematics))
    for forces in solution.part.contacts:
        contacts = forces.contacts
        for contact, impulse in forces.impulses(solution.change):
            pressing = contacts.points[contact].normal.dot(impulse.linear)
            if world.features.has_adhesion:  # a pull is not felt
                pressing = maximum(pressing, 0)
            for mount in mounts("touch"):
                site = mount.target
                for _ in _if_felt(contacts, contact, site, frames[site]):
                    totals.add(mount.start, pressing)
    for mount in mounts("touch"):
        yield mount.start, totals[mount.start]


def _if_felt(contacts: Contacts, contact: Index, site: Index, frame: Frame) -> Iterator[None]:
    """Yield for the worlds in which the site feels the contact, once in each type's branch."""
    (first, second, point), own = contacts.where_is(contact), contacts.points[contact]
    body_of, body = table("shape_owner", Real), table("site_owner", Real)[site]
    with when((body_of[first] == body) | (body_of[second] == body)):
        outward = where(body_of[first] == body, 1, -1) * own.normal
        # A contact with a plane or a height field is placed on the other shape's surface.
        is_surface = table("shape_is_surface", Real)
        middle = point + (is_surface[first] - is_surface[second]) * (own.depth / 2) * own.normal
        # Shapes that meet only during the part have a gap, and the ray must still start inside.
        start = middle - maximum(-own.depth, 0) * outward
        ray = detach(Ray(frame.own(start - frame.pose.position), frame.own(outward)))
        slack = _SLACK + _ROUNDING * sum(abs(frame.pose.position), real(0))
        size = table("site_size", Vec3)[site] + Vec3(slack, slack, slack)
        for form, span in enumerate(_SPANS.values()):
            with branch(table("site_form", Index)[site].equals(form)):  # noqa: SIM117
                with when(span(ray, size).first_ahead().distance < NOWHERE / 2):
                    yield

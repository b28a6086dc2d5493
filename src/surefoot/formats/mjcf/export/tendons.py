"""Write the tendons, and after them each spring as a spatial tendon."""

from xml.etree.ElementTree import Element

import numpy as np

from surefoot.formats.mjcf.export.document import Document, as_range, placed, unless
from surefoot.formats.mjcf.export.passive import passive
from surefoot.model.analysis.tendons import spool_sweeps

_WRAP_GROUP = 4  # which MuJoCo's viewer does not draw at its start
_LONGEST_SLACK = 1e6  # m


def add_tendons(document: Document) -> None:
    model = document.model
    wraps = [_add_wrap(document, k) for k in range(model.nwrap)]
    for k, name in enumerate(model.tendon_names):
        is_spatial = k in model.span_tendon
        tendon = document.add(
            "tendon",
            "spatial" if is_spatial else "fixed",
            name=name,
            range=as_range(model.tendon_lower[k], model.tendon_upper[k]),
            springlength=_spring_length(document, k, is_spatial),
            **passive(model, "tendon", k),
        )
        for term in np.flatnonzero(model.term_tendon == k):
            joint = document.dofs[model.term_dof[term]].attrib["name"]
            document.add(tendon, "joint", joint=joint, coef=model.term_coefficient[term])
        _add_path(document, tendon, np.flatnonzero(model.span_tendon == k).tolist(), wraps)


def _spring_length(document: Document, k: int, is_spatial: bool) -> list[float]:
    """MuJoCo takes −1 for its default, and a spatial tendon's range from 0 for a cable."""
    model = document.model
    upper, slack = model.tendon_rest[k], model.tendon_slack[k]
    if model.tendon_cable[k]:
        if is_spatial and upper > 0:
            return [0, upper]
        if model.tendon_damping[k] or model.tendon_damping_polynomial[k].any():
            document.lose("a damper that only pulls, on tendons", model.tendon_names[k])
        slack = _LONGEST_SLACK
    ends = [upper - slack, upper] if slack else [upper]
    if is_spatial and slack and upper > 0:
        ends[0] = max(ends[0], 1e-300)
    return [np.nextafter(end, 0) if end == -1 else end for end in ends]


def _add_wrap(document: Document, k: int) -> str:
    """Return the name of its geom: a shape that is the same, or else one that touches nothing."""
    model = document.model
    name, kind, radius = model.wrap_names[k], model.wrap_types[k], model.wrap_radius[k]
    if name in model.shape_names:
        shape = model.shape_names.index(name)
        same = (
            np.array_equal(getattr(model, f"shape_{x}")[shape], getattr(model, f"wrap_{x}")[k])
            for x in ("types", "body", "offset", "orientation")
        )
        if all(same) and model.shape_size[shape, 0] == radius:
            return name
    geom = document.add(
        document.bodies[model.wrap_body[k]],
        "geom",
        name=document.new_name("shape", name),
        type=kind,
        size=[radius] * (1 + (kind == "cylinder")),
        **placed(model.wrap_offset[k], model.wrap_orientation[k]),
        contype=0,
        conaffinity=0,
        group=_WRAP_GROUP,
        rgba=(0, 0, 0, 0),
    )
    return geom.attrib["name"]


def _add_path(document: Document, tendon: Element, spans: list[int], wraps: list[str]) -> None:
    model, divisor, last = document.model, 1.0, -1
    sites, idlers = [*model.site_names, None], np.cumsum([0, *model.span_idlers])
    for span in spans:
        first, second = model.span_sites[span]
        if first != last or model.span_divisor[span] != divisor:  # a new branch
            divisor = model.span_divisor[span]
            if last >= 0 or divisor != 1:
                document.add(tendon, "pulley", divisor=divisor)
            document.add(tendon, "site", site=sites[first])
        if (wrap := model.span_wrap[span]) >= 0:
            side, turns = sites[model.span_side[span]], _turns(document, span)
            document.add(tendon, "geom", geom=wraps[wrap], sidesite=side, turns=turns)
        for idler in range(*idlers[span : span + 2]):
            side = sites[model.idler_side[idler]]
            document.add(tendon, "geom", geom=wraps[model.idler_wrap[idler]], sidesite=side)
        document.add(tendon, "site", site=sites[last := second])


def _turns(document: Document, span: int) -> float | None:
    """The turns that are wound on a span's spool at `qpos0`, or None if it has no spool."""
    model = document.model
    if (hinge := model.span_spool[span]) < 0:
        return None
    if (q := model.default_q[model.joint_q_start[hinge]]) == model.joint_reference[hinge]:
        return float(model.span_turns[span])
    constant, slope = spool_sweeps(model)[span]
    return float((slope * constant + q) / (2 * np.pi))


def add_springs(document: Document) -> None:
    model = document.model
    for k, bodies in enumerate(model.spring_bodies):
        tendon = document.add(
            "tendon",
            "spatial",
            name=(name := document.new_name("tendon", f"spring{k}")),
            stiffness=model.spring_stiffness[k],
            springlength=model.spring_length[k],
            damping=unless(model.spring_damping[k]),
        )
        for end, body in enumerate(bodies):
            site = document.new_site(body, f"{name}_{end + 1}", model.spring_anchors[k, end])
            document.add(tendon, "site", site=site)

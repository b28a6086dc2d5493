"""Write the tendons, and after them each spring as a spatial tendon."""

import numpy as np

from surefoot.formats.mjcf.export.document import Document, as_range, softness, unless


def add_tendons(document: Document) -> None:
    model = document.model
    for k, name in enumerate(model.tendon_names):
        rest = model.tendon_rest[k]
        tendon = document.add(
            "tendon",
            "fixed",
            name=name,
            range=as_range(model.tendon_lower[k], model.tendon_upper[k]),
            stiffness=unless(model.tendon_stiffness[k]),
            springlength=np.nextafter(rest, 0) if rest == -1 else rest,  # −1 asks for the default
            damping=unless(model.tendon_damping[k]),
            frictionloss=unless(model.tendon_friction[k]),
            **softness(model, "tendon_limit", k, "limit"),
        )
        for term in np.flatnonzero(model.term_tendon == k):
            joint = document.dofs[model.term_dof[term]].attrib["name"]
            document.add(tendon, "joint", joint=joint, coef=model.term_coefficient[term])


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

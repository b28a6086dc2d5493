"""Write the parameters that MuJoCo lacks into `<custom>`, from which `load` takes them again."""

import numpy as np

from surefoot.formats.mjcf.elements.custom import KEPT, PREFIX
from surefoot.formats.mjcf.export.actuators import actuator_rows
from surefoot.formats.mjcf.export.document import Document
from surefoot.model.schema import SCHEMA


def add_custom(document: Document) -> None:
    model = document.model
    if massless := [body for body in np.unique(model.joint_body) if not model.body_mass[body]]:
        entries = document.add("custom", "tuple", name=f"{PREFIX}body_mass")
        for body in massless:
            document.add(entries, "element", objtype="body", objname=model.body_names[body], prm=0)
    for name, objtype in KEPT.items():
        values, part = getattr(model, name), name.partition("_")[0]
        default = SCHEMA[name].default
        if default is None:
            default = getattr(model, name.replace("_", "_default_", 1))
        differs = values != default
        if name == "shape_stiffness":  # the builder's default for it depends on the dissipation
            differs |= model.shape_dissipation != SCHEMA["shape_dissipation"].default
        elif part == "joint":
            differs &= np.isfinite(model.joint_lower) | np.isfinite(model.joint_upper)
        elif part == "actuator":  # MJCF names only the first of an actuator's controls
            is_first = np.isin(range(model.nu), [rows[0] for rows in actuator_rows(model)])
            document.lose(name, *np.compress(differs & ~is_first, model.actuator_names).tolist())
            differs &= is_first
        if not differs.any():
            continue
        entries = document.add("custom", "tuple", name=PREFIX + name)
        for row in np.flatnonzero(differs).tolist():
            if part == "shape":
                owner = document.geom_name(row)
            elif part == "joint":
                owner = document.dofs[row].attrib["name"]
            else:
                owner = getattr(model, f"{part}_names")[row]
            document.add(entries, "element", objtype=objtype, objname=owner, prm=values[row])
            document.lose(f"{name}, which only sf.load reads back", owner)

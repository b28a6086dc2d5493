"""Write `<compiler>` and `<option>`."""

import numpy as np

from surefoot.formats.mjcf.export.document import Document, unless
from surefoot.model.types import DEFAULT_DT


def add_options(document: Document) -> None:
    model = document.model
    document.set("compiler", angle="radian")
    # Our friction is the same in all directions, which makes its cone elliptic.
    impratio = model.shape_impratio.max(initial=0)
    document.set(
        "option",
        timestep=model.timestep or DEFAULT_DT,
        gravity=unless(model.gravity, (0, 0, -9.81)),
        integrator="implicitfast",
        cone=None if impratio else "elliptic",
        impratio=unless(impratio or 1, 1),
    )
    is_soft = model.shape_solref.any(axis=1)
    for what, differs in {
        "an impratio for each shape": model.shape_impratio != impratio,
        "the solmix of shapes": model.shape_solmix != model.shape_solmix.max(initial=0),
    }.items():
        bodies = model.shape_body[np.flatnonzero(is_soft & differs)]
        document.lose(f"{what}, on bodies", *(model.body_names[body] for body in bodies))

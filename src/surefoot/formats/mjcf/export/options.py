"""Write `<compiler>` and `<option>`."""

import numpy as np

from surefoot.formats.mjcf.export.document import Document, unless
from surefoot.model.model import Model
from surefoot.model.types import FRICTION_MIXES

_IMPRATIO = 10  # the `impratio` of an elliptic cone, so that what sticks here hardly creeps there


def friction_mix(model: Model) -> str:
    """The file's one `fricmix`: the commonest. Named pairs make up for the others."""
    return max(FRICTION_MIXES, key=model.shape_fricmix.count)


def add_options(document: Document) -> None:
    model = document.model
    document.set("compiler", angle="radian")
    # Our friction is the same in all directions, which makes its cone elliptic.
    impratio = model.shape_impratio.max(initial=0)
    document.set(
        "option",
        timestep=document.timestep,
        gravity=unless(model.gravity, (0, 0, -9.81)),
        integrator="implicitfast",
        cone=None if impratio else "elliptic",
        impratio=unless(impratio or _IMPRATIO, 1),
        fricmix=None if friction_mix(model) == "max" else friction_mix(model),
        solmix="series" if model.shape_in_series.any() else None,
    )
    is_soft, in_series = model.shape_solref.any(axis=1), model.shape_in_series
    for what, differs in {
        "an impratio for each shape": model.shape_impratio != impratio,
        "mixing in series for only some shapes": in_series < in_series.any(),
        "the solmix of shapes": model.shape_solmix != model.shape_solmix.max(initial=0),
    }.items():
        bodies = model.shape_body[np.flatnonzero(is_soft & differs)]
        document.lose(f"{what}, on bodies", *(model.body_names[body] for body in bodies))

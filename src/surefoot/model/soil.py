"""`Soil`: the constants of terramechanics, and three sets of them."""

import math
from dataclasses import dataclass

from surefoot import checks
from surefoot.errors import ArgumentError
from surefoot.model.schema import SCHEMA
from surefoot.model.schema.deformables import STEEPEST_FRICTION


@dataclass(frozen=True, kw_only=True)
class Soil:
    """A soil's material, for `Builder.add_soil`.

    At a sinkage z under a patch of width b it bears Bekker's pressure p = (kc / b + kphi) zⁿ.
    After a slip j it resists with Janosi and Hanamoto's stress (c + p tan φ)(1 − exp(−j / K)).

    Attributes:
        kphi: Bekker's frictional modulus, in Pa/mⁿ.
        kc: Bekker's cohesive modulus, in Pa/mⁿ⁻¹.
        n: Bekker's exponent, from 0.1 to 3.
        cohesion: c, in Pa.
        friction_angle: φ, in rad.
        shear_deformation: K, in m.
        elasticity: In Pa/m: the slope along which it unloads and reloads.
        damping: In Pa s/m: more pressure for each m/s of sinking.
    """

    kphi: float
    kc: float = 0.0
    n: float = 1.0
    cohesion: float = 0.0
    friction_angle: float = math.radians(30)
    shear_deformation: float = 0.01
    elasticity: float = 2e8
    damping: float = 3e4

    def __post_init__(self) -> None:
        if checks.number("soil: friction_angle", self.friction_angle) > STEEPEST_FRICTION:
            raise ArgumentError(f"soil: friction_angle is in rad, and not {self.friction_angle}")
        for name, value in vars(self).copy().items():
            object.__setattr__(self, name, SCHEMA[f"soil_{name}"].checked(f"soil: {name}", value))


SOIL_COLOUR = 0.62, 0.48, 0.33

# The figures are those of Project Chrono's examples of its soil contact model.
SOILS = {
    "soft": Soil(kphi=2e5, n=1.1, elasticity=4e7),
    "mid": Soil(kphi=2e6, n=1.1),
    "hard": Soil(
        kphi=5.301e6,
        kc=1.02e5,
        n=0.793,
        cohesion=1300.0,
        friction_angle=math.radians(31.1),
        shear_deformation=0.012,
        elasticity=4e8,
    ),
}

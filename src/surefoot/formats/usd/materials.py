"""Read what a collider is made of: its physics material, and MuJoCo's contact attributes."""

from functools import cache, cached_property
from typing import Any

from surefoot.formats.usd.prim import Prim
from surefoot.formats.usd.reading import Reading
from surefoot.model.builder.material import Material

_COMBINATIONS = ("average", "min", "multiply", "max")


class Materials:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._read = reading, cache(self._read_material)

    def of(self, prim: Prim, holder: Prim) -> tuple[Material, float]:
        """A collider's material, and its density in kg/m³, which is 0 if none is given."""
        reading, material, density = self._reading, Material(), 0.0
        for bound in reading.referred(prim, "material"):
            if "PhysicsMaterialAPI" in bound.schemas:
                own, density = self._read(bound)
                material |= own
        if "MjcCollisionAPI" in holder.schemas:
            material["condim"] = int(holder.number("mjc:condim", 3))
            material["impratio"] = self._impratio
            material["priority"] = int(holder.number("mjc:priority"))
            material["group"] = int(holder.number("mjc:contype", 1)) % 2**32
            material["mask"] = int(holder.number("mjc:conaffinity", 1)) % 2**32
        margin = holder.first("mjc:margin", "newton:contactMargin", "physxCollision:restOffset")
        offset = holder.number(margin) if holder.bound(margin, 0) > -float("inf") else 0.0
        material["margin"] = reading.metre * offset
        material.update(read_softness(holder, "mjc:{}"))  # type: ignore[typeddict-item]
        if (friction := reading.options.friction) is not None:
            material["friction"] = friction
            if material.get("condim") == 1:
                material["condim"] = 3
        return material, density

    @cached_property
    def _impratio(self) -> float:
        """The `impratio` of a pyramidal cone, which scales soft contacts, or else 0."""
        for scene in self._reading.of_type("PhysicsScene")[:1]:
            cone = scene.choice("mjc:option:cone", ("pyramidal", "elliptic"), "pyramidal")
            return scene.amount("mjc:option:impratio", 1) if cone == "pyramidal" else 0.0
        return 1.0

    def _read_material(self, prim: Prim) -> tuple[Material, float]:
        """We have one coefficient of friction, which is the dynamic one."""
        reading = self._reading
        friction = prim.amount(prim.first("physics:dynamicFriction", "physics:staticFriction"))
        if (static := prim.amount("physics:staticFriction", friction)) != friction:
            message = f"its static friction of {static:g}, since the dynamic {friction:g} serves"
            reading.note("ignored", prim, message)
        if (restitution := prim.amount("physics:restitution")) > 1:
            raise prim.error(f"physics:restitution must be from 0 to 1, not {restitution:g}")
        torsional, rolling = (
            reading.metre * prim.amount(prim.first(f"newton:{x}Friction", f"mjc:{x}friction"))
            for x in ("torsional", "rolling")
        )
        material = Material(
            friction=friction,
            restitution=restitution,
            torsional_friction=torsional,
            rolling_friction=rolling,
        )
        mode = prim.choice("physxMaterial:frictionCombineMode", _COMBINATIONS, "average")
        if mode in ("min", "max"):
            material |= Material(fricmix=mode, condim=6 if rolling else 4 if torsional else 3)
        elif mode == "multiply":
            reading.note(
                "ignored", prim, "frictions are not multiplied: two shapes take their mean"
            )
        return material, prim.amount("physics:density") * reading.kilogram / reading.metre**3


def read_softness(prim: Prim, pattern: str, prefix: str = "") -> dict[str, Any]:
    """MuJoCo's `solref` and `solimp`. `pattern` makes the attributes' names."""
    names = {prefix + name: pattern.format(name) for name in ("solref", "solimp")}
    return {key: prim.array(name) for key, name in names.items() if prim.has(name)}

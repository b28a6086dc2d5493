"""The geoms that need a shape because they are a sensor's subjects, even if they touch nothing."""

from surefoot.formats.xml.tree import Element
from surefoot.model.types import DISTANCE_SENSORS


class SensedGeoms:
    def __init__(self, sensors: list[Element], fuses: bool) -> None:
        """If the file `fuses` static bodies, a body's geoms may be those of any below it."""
        named: dict[str, set[str]] = {kind: set() for kind in ("geom", "body", "xbody")}
        for sensor in sensors:
            given = sensor.attributes
            kinds = ("geom", "body") if sensor.tag in DISTANCE_SENSORS else ("geom",)
            for kind in kinds:
                named[kind].update(filter(None, (given.get(f"{kind}{side}") for side in "12")))
            if given.get("enclosed") == "true" and given.get("objtype") in named:
                named[given["objtype"]].add(given.get("objname", ""))
        self._geoms, self._bodies, self._subtrees = named.values()
        self._subtrees |= self._bodies if fuses else set()

    def add_body(self, name: str, parent: str) -> None:
        if parent in self._subtrees:
            self._subtrees.add(name)

    def has(self, body: str, geom: str) -> bool:
        return geom in self._geoms or body in self._bodies or body in self._subtrees

"""Default classes: which elements of `<default>` each element inherits from."""

from surefoot.errors import unknown_name
from surefoot.formats.mjcf.parse.attributes import error_at
from surefoot.formats.mjcf.parse.limits import MAX_LAYERS
from surefoot.formats.mjcf.parse.vocabulary import ACTUATORS
from surefoot.formats.xml.tree import Element

MAIN = "main"
_KINDS = {"actuator", "joint", "geom", "site", "camera", "mesh", "pair", "tendon", "equality"}
_KINDS |= {"light", "material", "texture", "flex"}


class Classes:
    def __init__(self, sections: list[Element]) -> None:
        self._layers: dict[str, dict[str, tuple[Element, ...]]] = {MAIN: {}}
        self.strays: list[Element] = []  # defaults for kinds of element that MJCF does not have
        pending = [(section, MAIN, True) for section in reversed(sections)]
        while pending:
            default, parent, is_top = pending.pop()
            name = default.attributes.get("class", "")
            if is_top and name not in ("", MAIN):
                raise error_at(default, f"the outermost class is {MAIN!r}, and cannot be {name!r}")
            if not is_top and (not name or name in self._layers):
                raise error_at(default, f"needs a class name of its own, not {name!r}")
            self._define(name or MAIN, parent, default)
            nested = [child for child in default.children if child.tag == "default"]
            pending += [(child, name or MAIN, False) for child in reversed(nested)]

    def _define(self, name: str, parent: str, default: Element) -> None:
        layers = self._layers[name] = dict(self._layers[parent])
        for child in default.children:
            # A class has one set of actuator defaults, whichever type writes it.
            kind = "actuator" if child.tag in ACTUATORS else child.tag
            if kind in _KINDS:
                layers[kind] = (*layers.get(kind, ()), child)
                if len(layers[kind]) > MAX_LAYERS:
                    raise error_at(child, f"defaults are nested more than {MAX_LAYERS} deep")
            elif kind != "default":
                self.strays.append(child)

    def named_by(self, element: Element, attribute: str, otherwise: str) -> str:
        """The class that an element's attribute names, or else `otherwise`."""
        layers = self._of(element)
        if (name := element.attributes.get(attribute) or otherwise) not in layers:
            raise error_at(element, unknown_name("default class", name, layers))
        return name

    def inherited(self, element: Element, kind: str, enclosing: str) -> tuple[Element, ...]:
        return self._of(element)[self.named_by(element, "class", enclosing)].get(kind, ())

    def _of(self, element: Element) -> dict[str, dict[str, tuple[Element, ...]]]:
        """An attached element has the classes of its own model."""
        classes: Classes = element.source.classes if element.source else self
        return classes._layers

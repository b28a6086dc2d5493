"""What the stages of the exporter share: the XML tree, its names, and what it could not say."""

import hashlib
import re
from collections import defaultdict
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike

from surefoot.errors import ArgumentError
from surefoot.files import stamped_mjcf
from surefoot.formats.messages import and_more
from surefoot.formats.mjcf.parse.vocabulary import words
from surefoot.geometry.pose import ORIGIN, UNTURNED
from surefoot.model.model import Model
from surefoot.model.softness import HARD, stored_softness
from surefoot.model.types import DEFAULT_DT

_SECTIONS = words(
    "compiler option visual extension custom asset worldbody contact tendon equality actuator "
    "sensor keyframe"
)
LEAST_SIZE = 1e-9  # m; MuJoCo refuses a size of zero
_VAST = 1e15  # stands for infinity, since a range has both ends or none. `load` reads it as that.
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_MAX_INLINE = 300_000  # numbers in all assets: half the size of the largest file that `load` reads
_LISTED = 3  # parts that a warning names for each loss


class Document:
    def __init__(self, model: Model, folder: str) -> None:
        self.model, self.files = model, dict[str, bytes]()
        self.timestep = model.timestep or DEFAULT_DT
        self.root = Element("mujoco", model=self._text(model.name))
        self._sections = {tag: ElementTree.SubElement(self.root, tag) for tag in _SECTIONS}
        # By the model's numbers. A dof of a ball or free joint has that whole joint.
        self.bodies: list[Element] = []
        self.dofs: list[Element] = []
        self.geoms: list[Element] = []
        self._folder, self._inline = folder, 0
        self._lost: dict[str, dict[str, None]] = defaultdict(dict)
        self._taken: dict[str, set[str]] = defaultdict(set)
        for kind in ("joint", "shape", "site", "tendon", "keyframe"):
            self._taken[kind].update(getattr(model, f"{kind}_names"))

    def add(self, parent: Element | str, tag: str, /, **attributes: Any) -> Element:
        """`parent` may be a section's tag. An attribute that is None is left out."""
        element = ElementTree.SubElement(self.element(parent), tag)
        self.set(element, **attributes)
        return element

    def set(self, element: Element | str, /, **attributes: Any) -> None:
        texts = {name: self._text(x) for name, x in attributes.items() if x is not None}
        self.element(element).attrib.update(texts)

    def element(self, given: Element | str) -> Element:
        return self._sections[given] if isinstance(given, str) else given

    def new_name(self, kind: str, name: str) -> str:
        """A unique name, for a part that the model lacks or has left without one."""
        while name in self._taken[kind]:
            name += "_"
        self._taken[kind].add(name)
        return name

    def geom_name(self, shape: int) -> str:
        """A shape without a name gets one only if something refers to it."""
        if "name" not in (geom := self.geoms[shape]).attrib:
            geom.attrib = {"name": self.new_name("shape", f"shape{shape}"), **geom.attrib}
        return geom.attrib["name"]

    def new_site(self, body: int, name: str, position: ArrayLike) -> str:
        name = self.new_name("site", name)
        self.add(self.bodies[body], "site", name=name, **placed(position))
        return name

    def fits_inline(self, count: int) -> bool:
        """Whether `count` more numbers fit into the XML itself. If so, reserve room for them."""
        fits = self._inline + count <= _MAX_INLINE
        self._inline += count * fits
        return fits

    def new_file(self, content: bytes, suffix: str) -> str:
        """Add a file, named by its content's hash so that no later export has to replace it."""
        name = f"{self._folder}/{hashlib.sha256(content).hexdigest()[:16]}{suffix}"
        self.files[name] = content
        return name

    def lose(self, what: str, *names: str) -> None:
        """Record what MuJoCo will lack, for these parts."""
        for name in names:
            self._lost[what][name] = None

    def refusal(self, what: str) -> ArgumentError:
        return ArgumentError(f"model {self.model.name!r}: MJCF cannot describe {what}")

    def losses(self) -> str:
        """List all that `lose` has recorded, as the end of a sentence. It may be empty."""

        def listed(names: list[str]) -> str:
            return ", ".join(map(repr, names[:_LISTED])) + and_more(names[_LISTED:])

        return "; ".join(f"{what} ({listed([*names])})" for what, names in self._lost.items())

    def text(self) -> str:
        root = Element("mujoco", self.root.attrib)
        root.extend(section for section in self.root if len(section) or section.attrib)
        ElementTree.indent(root)
        return stamped_mjcf(ElementTree.tostring(root, encoding="unicode") + "\n")

    def _text(self, value: Any) -> str:
        if isinstance(value, str):
            if _NOT_IN_XML.search(value):
                raise self.refusal(f"the name {value!r}, which has a character that XML forbids")
            return value
        if isinstance(value, bool | np.bool):
            return "true" if value else "false"
        # `repr` is the shortest text that reads back to the same bits.
        return " ".join(repr(x + 0).removesuffix(".0") for x in np.ravel(value).tolist())


def unless(value: Any, default: ArrayLike = 0) -> Any:
    """The value, or None if it equals MJCF's default and so need not be written."""
    return None if np.all(np.equal(value, default)) else value


def placed(position: ArrayLike, rotation: ArrayLike = UNTURNED) -> dict[str, Any]:
    return {"pos": unless(position, ORIGIN), "quat": unless(rotation, UNTURNED)}


def as_range(lower: float, upper: float) -> tuple[float, float] | None:
    """A `range`, or None for no limits. MJCF refuses an empty one, so that is widened a little."""
    if lower == -np.inf and upper == np.inf:
        return None
    lower, upper = max(lower, -_VAST), min(upper, _VAST)
    return lower, upper if lower < upper else lower + 1e-15 * max(abs(lower), 1)


def softness(model: Model, part: str, row: int, suffix: str = "") -> dict[str, Any]:
    """A part's `solref` and `solimp`. A hard one has none, and so gets MuJoCo's defaults."""
    found = stored_softness(model, part, row)
    return {} if found == HARD else {name + suffix: x for name, x in found._asdict().items()}

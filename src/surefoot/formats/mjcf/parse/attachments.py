"""Write out an `<attach>`: a part of a model's tree, with all that refers to it, under a prefix."""

from collections.abc import Iterator
from dataclasses import replace

from surefoot.errors import unknown_name
from surefoot.formats.mjcf.parse.attributes import Attributes, place
from surefoot.formats.mjcf.parse.document import Document, Source, enclosing_class
from surefoot.formats.mjcf.parse.references import (
    ASSETS,
    REFERRING,
    Copies,
    Name,
    adopt,
    asset_name,
    copied,
    own_name,
    references,
    renamed,
)
from surefoot.formats.mjcf.parse.vocabulary import GENERATORS
from surefoot.formats.xml.tree import Element
from surefoot.model.builder.parts import WORLD

_WHOLE_SECTIONS = "asset", "extension", "deformable", "custom", "keyframe"
_MAY_BE_OUTSIDE = "refname", "refsite"  # of the references of a sensor or an actuator


class Attachment:
    def __init__(self, parent: Document, child: Document, element: Element) -> None:
        """`child` is the model to copy from, which may be `parent` itself."""
        self._parent, self._child, self._budget = parent, child, parent.budget
        self._attach = attach = Attributes(element)
        if "prefix" not in element.attributes:
            raise attach.error("needs the attribute 'prefix'")
        self._prefix = element.attributes["prefix"]
        attach.skip("prefix", "model")
        self._inside: set[Name] = set()
        self._copies = Copies()
        self._sources: dict[Source, Source] = {}

    def frame(self) -> Element:
        """Return the `<frame>` that replaces the `<attach>`, and extend the parent's sections."""
        child, element = self._child, self._attach.element
        tops = self._tops()
        tags = (*REFERRING, *_WHOLE_SECTIONS * self._is_foreign)
        self._budget.spend([*tops, *(x for tag in tags for x in child.listed(tag))], element)
        tree = [x for top in tops for x in (top, *top.descendants()) if self._is_there(x)]
        self._inside = {name for each in tree if (name := own_name(each))}
        if any(each.tag in GENERATORS for each in tree):  # whose parts have no elements
            listed = (top for tag in REFERRING for top in child.listed(tag))
            users = (x for top in listed for x in (top, *top.descendants()))
            used = (name for x in users for _, name in references(x))
            named = {name for name in used if name[0] in ("body", "site")}
            self._inside |= named - child.named.keys() - {("body", WORLD)}
        frame = replace(element, tag="frame", attributes={}, children=[])
        frame.attributes = {name: element.attributes[name] for name in self._attach.unread()}
        if tops:
            frame.attributes["childclass"] = enclosing_class(tops[0])
            frame.source = self._source(tops[0].parent or tops[0])
        adopt(frame, *map(self._copy_of_tree, tops))
        for tag in tags:
            chosen = [*self._referring(tag)] if tag in REFERRING else [*self._whole(tag)]
            if chosen:
                section = element.synthetic(tag)
                adopt(self._parent.root, adopt(section, *chosen))
            self._parent.named |= {name: x for x in chosen if (name := own_name(x, tag))}
        return frame

    @property
    def _is_foreign(self) -> bool:
        return self._child is not self._parent

    def _is_there(self, element: Element) -> bool:
        """Whether to copy an element. From its own model, only what precedes the `<attach>`."""
        return self._is_foreign or element in self._parent.met

    def _tops(self) -> list[Element]:
        attach, child = self._attach, self._child
        kinds = [kind for kind in ("body", "frame") if attach.has(kind)]
        if len(kinds) > 1 or not (kinds or self._is_foreign):
            raise attach.error("needs a body or a frame and not both, or else a model as a whole")
        if not kinds:
            return child.listed("worldbody")
        name = kinds[0], attach.text(kinds[0])
        if name == ("body", WORLD) and self._is_foreign:
            world = child.root.synthetic("body", {"name": WORLD})
            world.children = child.listed("worldbody")
            return [world]
        if name not in child.named:
            known = [each for kind, each in child.named if kind == name[0]]
            where = f"in {child.root.path.name}" if self._is_foreign else "before this element"
            raise attach.error(f"{where}, {unknown_name(*name, known)}")
        return [child.named[name]]

    def _is_prefixed(self, name: Name) -> bool:
        if name[0] in ASSETS:
            return self._is_foreign
        return name in self._inside or (name[0], self._prefix + name[1]) in self._parent.named

    def _rename(self, element: Element) -> Element:
        return renamed(element, self._is_prefixed, self._prefix, "")

    def _source(self, element: Element) -> Source | None:
        own: Source | None = element.source
        if not self._is_foreign:
            return own
        if (own := own or self._child.source) not in self._sources:
            self._budget.spend(own.defaults, self._attach.element)
            self._sources[own] = own.renamed(self._rename)
        return self._sources[own]

    def _one(self, element: Element) -> Element:
        copy = self._rename(element)
        copy.source = self._source(element)
        return copy

    def _copy_of_tree(self, top: Element) -> Element:
        return copied(top, lambda x: self._one(x) if self._is_there(x) else None, self._copies)

    def _referring(self, tag: str) -> Iterator[Element]:
        """Copy a section's elements that refer to attached parts, and perhaps to the parent's."""
        for element in self._child.listed(tag):
            found = [
                (attribute, name)
                for each in (element, *element.descendants())
                for attribute, name in references(each)
                if name[0] not in ASSETS
            ]
            is_ours = not found or any(name in self._inside for _, name in found)
            lacking = [name for attribute, name in found if not self._finds(tag, attribute, name)]
            if is_ours and not lacking:
                if name := own_name(element, tag):
                    self._inside.add(name)
                yield copied(element, self._one, self._copies)
            elif self._is_foreign and lacking and (is_ours or lacking[0] not in self._child.named):
                kind, missing = lacking[0]
                cause = f"since the <attach> at {place(self._attach.element)} lacks its {kind}"
                self._parent.remarks.append((element, f"left out, {cause} {missing!r}"))

    def _finds(self, tag: str, attribute: str, name: Name) -> bool:
        if self._is_prefixed(name):
            return True
        may_be_outside = tag not in ("actuator", "sensor") or attribute in _MAY_BE_OUTSIDE
        return may_be_outside and (name in self._parent.named or name == ("body", WORLD))

    def _whole(self, tag: str) -> Iterator[Element]:
        """Copy all of a section, such as the assets."""
        child, parent = self._child, self._parent
        keys = child.listed(tag) if tag == "keyframe" else []
        own = [self._copies.get(each, each) for each in child.layout()] if keys else []
        for element in child.listed(tag):
            if tag == "asset" and element.tag == "model":
                continue
            copy = copied(element, self._one)
            if tag == "asset" and not copy.attributes.get("name"):
                copy.attributes["name"] = self._prefix + asset_name(copy)
            if tag == "custom":  # its name says which parameter it holds
                copy.attributes = element.attributes
            if tag == "keyframe":
                inner = child.key_layouts.get(element)
                layout = own if inner is None else [self._copies.get(x, x) for x in inner]
                parent.key_layouts[copy] = layout
            yield copy

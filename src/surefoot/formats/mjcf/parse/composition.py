"""Make one tree of a file, its includes, the models that it attaches and its replicas."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from surefoot.errors import FileError, unknown_name
from surefoot.formats.mjcf.parse.attachments import Attachment
from surefoot.formats.mjcf.parse.attributes import Attributes, error_at
from surefoot.formats.mjcf.parse.conflicts import merge_options
from surefoot.formats.mjcf.parse.document import Document
from surefoot.formats.mjcf.parse.includes import expand_includes, find_nested
from surefoot.formats.mjcf.parse.limits import (
    MAX_EXPANSIONS,
    Budget,
    check_counts,
)
from surefoot.formats.mjcf.parse.references import copied, own_name, replace_element
from surefoot.formats.mjcf.parse.replicas import replicas
from surefoot.formats.mjcf.parse.scaling import apply_scales
from surefoot.formats.mjcf.parse.vocabulary import refuse_misspellings
from surefoot.formats.xml.parser import read_xml
from surefoot.formats.xml.tree import Element


def compose(root: Element) -> Document:
    document = _Composer().compose(root, [root.path.resolve()])
    check_counts(document.root)
    apply_scales(document)
    return document


class _Composer:
    """Each model is composed once, and all of them share one budget."""

    def __init__(self) -> None:
        self._budget, self._counts = Budget(), Counter[str]()
        self._documents: dict[Path, Document] = {}

    def compose(self, root: Element, open_files: list[Path]) -> Document:
        expand_includes(root)
        refuse_misspellings(root)
        self._budget.spend([root], root)
        # A file that is included twice has shared its elements until now.
        document = Document(copied(root, replace), self._budget)
        models: dict[str, Document] = {}
        for asset in (each for each in document.listed("asset") if each.tag == "model"):
            child = self._read(document, Attributes(asset), open_files)
            own_model = child.root.attributes.get("model", "MuJoCo Model")
            name = asset.attributes.get("name") or own_model
            if models.setdefault(name, child) is not child:
                raise error_at(asset, f"another model is named {name!r}")
        self._expand(document, models)
        return document

    def _read(self, parent: Document, asset: Attributes, open_files: list[Path]) -> Document:
        path = find_nested(asset, parent.root.path.parent, open_files, "models")
        if (real := path.resolve()) not in self._documents:
            with asset.in_errors(FileError):
                root = read_xml(path)
            if root.tag != "mujoco":
                raise asset.error(f"{path} starts with <{root.tag}>, and a model with <mujoco>")
            self._documents[real] = child = self.compose(root, [*open_files, real])
            for element in child.root.descendants():
                element.source = element.source or child.source
        return self._documents[real]

    def _expand(self, document: Document, models: dict[str, Document]) -> None:
        """Expand each `<attach>` and `<replicate>` in the file's order, as MuJoCo does.

        A `<replicate>` is expanded at its end tag, after all that it holds.
        """
        pending = [(each, False) for each in reversed(document.listed("worldbody"))]
        document.name_listed()
        attached: set[Element] = set()
        while pending:
            element, has_ended = pending.pop()
            if element.tag != "attach" and not has_ended:
                document.meet(element)
                pending += [(element, True)] * (element.tag == "replicate")
                pending += [(child, False) for child in reversed(element.children)]
                continue
            self._counts[element.tag] += 1
            if self._counts[element.tag] > (limit := MAX_EXPANSIONS[element.tag]):
                raise error_at(element, f"a model may have at most {limit:,} of these")
            if has_ended:
                frames = self._replicate(document, element)
            else:
                child = _child(document, models, Attributes(element))
                if child is not document and child.root not in attached:
                    attached.add(child.root)
                    merge_options(document, child, element)
                    document.remarks += dict.fromkeys(child.remarks)
                frames = [Attachment(document, child, element).frame()]
            replace_element(element, frames)
            for each in (x for frame in frames for x in (frame, *frame.descendants())):
                document.meet(each)

    def _replicate(self, document: Document, element: Element) -> list[Element]:
        for name in filter(None, map(own_name, element.descendants())):
            document.named.pop(name, None)
        frames, first = replicas(document.root, element, document.source.settings, self._budget)
        document.follow(first)
        document.name_listed()
        return frames


def _child(document: Document, models: dict[str, Document], attach: Attributes) -> Document:
    if not attach.has("model"):
        return document
    if (name := attach.text("model")) not in models:
        raise attach.error(unknown_name("model", name, models))
    return models[name]

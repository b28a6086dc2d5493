"""What the stages of the reader share: the file, the builder, and what has been read so far."""

from collections.abc import Iterator
from contextlib import contextmanager

from surefoot.formats.messages import refuse_losses
from surefoot.formats.mjcf.parse.attributes import Attributes, Span, error_at, label, place
from surefoot.formats.mjcf.parse.classes import MAIN
from surefoot.formats.mjcf.parse.document import Document
from surefoot.formats.mjcf.parse.names import Names, UnsupportedError
from surefoot.formats.mjcf.parse.settings import Settings
from surefoot.formats.options import Options
from surefoot.formats.xml.tree import Element
from surefoot.model.builder.scene import SceneBuilder
from surefoot.model.report import Action


class Reading:
    def __init__(self, document: Document, options: Options) -> None:
        self.document, self.options = document, options
        self.root = root = document.root
        self.opened: list[Attributes] = [*document.settings()]
        self.settings, self.option = Settings(*self.opened), self.opened[1]
        for earlier in [layer for merged in self.opened for layer in merged.layers[:-1]]:
            self.open(earlier).skip()
        # Elements whose unread content is not reported.
        self.fully_read: set[Element] = {*document.sections("default")}
        self.losses: list[tuple[Element, str]] = []  # what is not simulated, and why
        self.classes = document.source.classes
        self.names = Names(root)
        self.builder = SceneBuilder(
            self.open(root).text("model", root.path.stem),
            gravity=self.settings.gravity,
            self_collision=options.self_collision is None or bool(options.self_collision),
        )
        self.parts = self.builder.parts
        for loss in document.losses:
            self.unsupported(*loss)
        for element, message in dict.fromkeys(document.remarks):
            self.note("ignored", element, message)

    def open(self, element: Element, kind: str | None = None, enclosing: str = MAIN) -> Attributes:
        """Return an element's attributes, with its class's defaults for `kind` if one is given.

        The attributes that nobody reads are reported in the end.
        """
        inherited = self.classes.inherited(element, kind, enclosing) if kind else ()
        self.opened.append(Attributes(element, inherited))
        if kind:
            self.opened[-1].skip("class")
        return self.opened[-1]

    def section(self, tag: str) -> list[Element]:
        """The children of all the sections with this tag. The sections count as read."""
        for section in self.document.sections(tag):
            self.open(section)
        return self.document.listed(tag)

    def mark_read(self, attributes: Attributes) -> None:
        """Count an element as read, with all its attributes and children."""
        attributes.skip()
        self.fully_read.add(attributes.element)

    def is_on(self, flag: str) -> bool:
        return flag not in self.settings.disabled

    @property
    def has_passive_forces(self) -> bool:
        """MuJoCo drops fluids and gravity compensation if springs and dampers are both off."""
        return self.is_on("spring") or self.is_on("damper")

    def note(self, action: Action, element: Element, message: str) -> None:
        self.parts.note(action, f"{label(element)} at {place(element)}", message)

    def unsupported(self, element: Element, cause: str, instead: str = "") -> None:
        """Report a loss that changes how the model moves. `refuse_losses` may raise it later."""
        self.losses.append((element, cause))
        self.note("ignored", element, f"{cause}, so {instead}" if instead else cause)

    def refuse_losses(self) -> None:
        lines = dict.fromkeys(str(error_at(*loss)) for loss in self.losses)
        refuse_losses(self.root.path, [*lines], self.options)

    def repair(self, element: Element, message: str) -> None:
        if self.options.strict:
            raise error_at(element, f"{message}; strict=True refuses that")
        self.note("repaired", element, message)

    @contextmanager
    def if_supported(self, attributes: Attributes, exerts_force: bool = True) -> Iterator[None]:
        """Read one element, and leave it out with a report if it cannot be simulated."""
        try:
            with attributes.in_errors():
                yield
        except UnsupportedError as reason:
            self.mark_read(attributes)
            if exerts_force:
                self.losses.append((attributes.element, str(reason)))
            self.note("ignored", attributes.element, f"left out, since {reason}")

    def limits(self, attributes: Attributes, span: str, switch: str) -> Span | None:
        """The range in the attribute `span`, or None if it is absent or `switch` turns it off."""
        lower, upper = attributes.span(span)
        chosen = attributes.choice(switch, ("false", "true", "auto"), "auto")
        if chosen == "false" or (chosen == "auto" and lower == upper == 0):
            return None
        if chosen == "auto" and not self.settings.of(attributes.element).infers_limits:
            raise attributes.error(f"has a {span} but no {switch}, and autolimits is false")
        if lower < upper:
            return lower, upper
        if chosen == "true":
            raise attributes.error(f"{span} from {lower:g} to {upper:g} leaves no room")
        self.note("ignored", attributes.element, f"{span} {lower:g} to {upper:g} leaves no room")
        return None

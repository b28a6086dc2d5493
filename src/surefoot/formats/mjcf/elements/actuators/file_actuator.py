"""An actuator as the file gives it."""

from dataclasses import dataclass

from surefoot.formats.mjcf.elements.actuators.force_laws import Law
from surefoot.formats.mjcf.elements.actuators.transmissions import Transmission
from surefoot.formats.mjcf.parse.attributes import Attributes


@dataclass(frozen=True)
class FileActuator:
    name: str
    attributes: Attributes
    law: Law
    transmission: Transmission | None  # None if it is not supported
    is_off: bool  # by a flag or by its group

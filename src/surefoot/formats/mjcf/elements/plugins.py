"""Refuse each plugin by its name. Only MuJoCo's PID controller and its cable are simulated."""

from surefoot.formats.mjcf.parse.attributes import Attributes, error_at
from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.xml.tree import Element

PID = "mujoco.pid"


def _instance(reading: Reading, element: Element) -> tuple[Element, Element]:
    """The elements that name an element's plugin, and that configure it."""
    for plugin in reading.document.listed("extension"):
        for instance in plugin.children:
            if instance.attributes.get("name", "") == element.attributes.get("instance"):
                return plugin, instance
    if name := element.attributes.get("instance"):
        raise error_at(element, f"no <extension> has the instance {name!r}")
    return element, element


def plugin_name(reading: Reading, element: Element) -> str:
    own = element.attributes.get("plugin")
    return own or _instance(reading, element)[0].attributes.get("plugin", "")


def plugin_settings(reading: Reading, user: Attributes) -> Attributes:
    """Its `<config>` elements, as if they were its attributes."""
    user.skip("plugin", "instance")
    reading.fully_read.add(element := user.element)
    configs = [Attributes(x) for x in _instance(reading, element)[1].children if x.tag == "config"]
    values = {config.text("key"): config.text("value", "") for config in configs}
    return Attributes(element.synthetic(element.tag, values))


def refuse_plugins(reading: Reading) -> None:
    """Report plugins as unsupported. Those of actuators and sensors are left to their readers."""
    elsewhere = "extension", "actuator", "sensor"
    sections = (x for x in reading.root.children if x.tag not in elsewhere)
    for element in (x for section in sections for x in section.descendants() if x.tag == "plugin"):
        if element in reading.fully_read:  # a cable's
            continue
        reading.fully_read.add(element)
        name = plugin_name(reading, element)
        what = f"plugin {name!r}" if name else "a plugin without a name"
        reading.unsupported(element, f"{what} is not supported")

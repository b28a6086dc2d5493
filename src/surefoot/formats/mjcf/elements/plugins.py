"""Refuse each plugin by its name. Only MuJoCo's PID controller is simulated."""

from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.xml.tree import Element

_PID = "mujoco.pid"


def plugin_name(reading: Reading, element: Element) -> str | None:
    """That which it gives itself, or through an instance."""
    plugins = {
        instance.attributes.get("name"): plugin.attributes.get("plugin")
        for plugin in reading.document.listed("extension")
        for instance in plugin.children
    }
    return element.attributes.get("plugin") or plugins.get(element.attributes.get("instance"))


def refuse_plugins(reading: Reading) -> None:
    """A sensor's changes no motion, so it is only reported."""
    lost = {element for element, _ in reading.losses}
    for section in reading.root.children:
        for element in () if section.tag in ("extension", "sensor") else section.descendants():
            # An actuator that is disabled or replaced is no loss.
            if element.tag != "plugin" or (section.tag == "actuator" and element not in lost):
                continue
            name = plugin_name(reading, element)
            if name != _PID or section.tag != "actuator":
                reading.settled.add(element)
                what = f"plugin {name!r}" if name else "a plugin without a name"
                reading.go_without(element, f"{what} is not supported")

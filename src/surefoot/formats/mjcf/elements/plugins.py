"""Refuse each plugin by its name. Only MuJoCo's PID controller is simulated."""

from surefoot.formats.mjcf.reading import Reading

_PID = "mujoco.pid"


def refuse_plugins(reading: Reading) -> None:
    plugins = {
        instance.attributes.get("name"): plugin.attributes.get("plugin")
        for plugin in reading.document.listed("extension")
        for instance in plugin.children
    }
    lost = {element for element, _ in reading.losses}
    for section in reading.root.children:
        for element in () if section.tag == "extension" else section.descendants():
            # An actuator that is disabled or replaced is no loss.
            if element.tag != "plugin" or (section.tag == "actuator" and element not in lost):
                continue
            given = element.attributes
            name = given.get("plugin") or plugins.get(given.get("instance"))
            if name != _PID or section.tag != "actuator":
                reading.settled.add(element)
                what = f"plugin {name!r}" if name else "a plugin without a name"
                reading.go_without(element, f"{what} is not supported")

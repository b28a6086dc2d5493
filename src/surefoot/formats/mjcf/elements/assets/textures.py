"""The textures of materials, as the files that a visual holds. Only the viewer draws them."""

from pathlib import Path

import numpy as np

from surefoot.formats.finding import Search
from surefoot.formats.mjcf.parse.attributes import Attributes, error_at
from surefoot.formats.mjcf.parse.references import asset_name
from surefoot.formats.mjcf.reading import Reading
from surefoot.model.visuals import FACES, TEXTURE, Assets, TextureSpec, read_image

_FACE_FILES = "fileright", "fileleft", "fileup", "filedown", "filefront", "fileback"
_COLOURS = {"rgb1": (0.8, 0.8, 0.8), "rgb2": (0.5, 0.5, 0.5), "markrgb": (0, 0, 0)}


class Textures:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._by_name = {asset_name(x): x for x in reading.section("asset") if x.tag == "texture"}

    def for_mesh(self, material: Attributes) -> Path | None:
        """The image of a material, if its colour comes from a single file."""
        texture = self._of(material)
        return self._find(texture, "file") if texture and texture.has("file") else None

    def for_primitive(self, material: Attributes) -> Assets:
        """A material's `TextureSpec` and images, or nothing if it has no texture."""
        if (texture := self._of(material)) is None:
            return ()
        kind = texture.choice("type", ("2d", "cube", "skybox"), "cube")
        builtin = texture.choice("builtin", ("none", "gradient", "checker", "flat"), "none")
        rows, columns = map(int, texture.numbers("gridsize", 2, (1, 1)))
        repeat = material.leading("texrepeat", (1, 1))
        spec = TextureSpec(
            is_cube=kind != "2d",
            repeat=np.where(repeat > 1e-6, repeat, 1).tolist(),
            is_uniform=material.is_true("texuniform"),
            grid=(rows, columns),
            layout=texture.text("gridlayout", ""),
            builtin=builtin,
            pixels=(texture.whole("width", 0), texture.whole("height", 0)),
            colours=[texture.leading(*each).clip(0, 1).tolist() for each in _COLOURS.items()],
            mark=texture.choice("mark", ("none", "edge", "cross", "random"), "none"),
            dots=texture.number("random", 0.01),
        )
        assets = [spec.as_asset()]
        for name, attribute in zip((TEXTURE, *FACES), ("file", *_FACE_FILES), strict=True):
            if builtin == "none" and texture.has(attribute):
                if (image := read_image(self._find(texture, attribute))) is None:
                    return ()  # such as one in MuJoCo's own format
                assets.append((name, image))
        return tuple(assets) if builtin != "none" or assets[1:] else ()

    def _of(self, material: Attributes) -> Attributes | None:
        children = material.element.children
        layers = {x.attributes.get("role"): x.attributes.get("texture") for x in children}
        name = layers.get("rgb") or layers.get("rgba") or material.text("texture", "")
        return Attributes(self._by_name[name]) if name and name in self._by_name else None

    def _find(self, texture: Attributes, attribute: str) -> Path:
        element = texture.element
        settings = self._reading.settings.of(element)
        file = settings.asset_file(texture.text(attribute))
        main = (element.source or self._reading.document.source).folder
        own, inner = element.path.parent, settings.texture_folder.replace("\\", "/")
        path, _ = Search([x.absolute() / file for x in (main / inner, own / inner, own)], []).find()
        if path is None:
            raise error_at(element, f"{file!r} was not found")
        return path

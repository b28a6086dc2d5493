"""Rewrite a mesh file in the subset of its format that trimesh reads without loss.

trimesh skips what it does not understand. So each `normalised_` function returns the number of the
file's triangles with the new content, as a check on what trimesh reads.
"""

import codecs
import json
import re
from functools import cache
from itertools import accumulate, pairwise
from xml.etree import ElementTree

import numpy as np

from surefoot.geometry.polygons import triangulate

_STL_HEADER, _STL_TRIANGLE = 84, 50  # bytes
_GLTF_FAN = 6


def normalised_obj(content: bytes, first_object: bool, textured: bool = False) -> tuple[bytes, int]:
    """Keep only vertices, materials and triangles, with indices from the start of the file.

    `textured` keeps the texture coordinates too. A corner that lacks them gets the first.
    """
    lines: list[str] = []
    vertices, polygons, triangles, is_over = [], {}, 0, False
    # A comment ends with its line, even one that ends in a backslash.
    text = re.sub(r"\\[ \t]*\n", " ", re.sub("#.*", "", _text(content)))
    coordinates, all_coordinates = 0, textured * len(re.findall(r"(?m)^[ \t]*vt[ \t]", text))
    for line in text.split("\n"):
        keyword, *words = line.split() or [""]
        if keyword in ("v", "f") and len(words) < 3:
            raise ValueError(f"the line {line[:80]!r} needs three numbers")
        if keyword == "v":
            vertices.append(words[:3])
        elif keyword == "f" and not is_over:
            numbers = [int(word.partition("/")[0]) for word in words]
            numbers = [each + len(vertices) + 1 if each < 0 else each for each in numbers]
            if min(numbers) < 1:
                raise ValueError(f"the face {' '.join(words)[:80]!r} names a missing vertex")
            written, words, triangles = words, list(map(str, numbers)), triangles + len(words) - 2
            for k, word in enumerate(written if all_coordinates else ()):
                words[k] += _texture_corner(word, coordinates, all_coordinates)
            if len(numbers) > 3:
                polygons[len(lines)] = numbers
        elif keyword == "vt" and all_coordinates:
            words, coordinates = [*words, "0", "0"][:2], coordinates + 1
        elif keyword == "surf":
            raise ValueError("it has free-form surfaces; export it as polygons")
        elif keyword not in ("mtllib", "usemtl") or first_object:
            # To MuJoCo, an object ends at any `o` or `g` that has more on its line.
            is_over |= first_object and triangles > 0 and bool(re.match(r"\s*[og][ \t]", line))
            continue
        lines.append(" ".join([keyword, *words]))
    for place, numbers in polygons.items():  # last, since a face may come before its vertices
        if max(numbers) > len(vertices):
            raise ValueError(f"the line {lines[place][:80]!r} names a missing vertex")
        cut = triangulate([list(map(float, vertices[each - 1])) for each in numbers])
        corners = lines[place].split()[1:]
        lines[place] = "\n".join(f"f {corners[a]} {corners[b]} {corners[c]}" for a, b, c in cut)
    return "\n".join(lines).encode(), triangles


def _texture_corner(word: str, so_far: int, count: int) -> str:
    """The "/vt" of a face's corner "v/vt/vn", counted from the start."""
    number = int(f"{word}/".split("/")[1] or 1)
    number += (so_far + 1) * (number < 0)
    return f"/{number if 1 <= number <= count else 1}"


def normalised_stl(content: bytes) -> tuple[bytes, int]:
    # A binary file may begin with "solid" too, but the top byte of its count is never text.
    if content[_STL_HEADER - 1 : _STL_HEADER] == b"\0" and content[:2] != codecs.BOM_UTF16_LE:
        triangles = int.from_bytes(content[_STL_HEADER - 4 : _STL_HEADER], "little")
        end = _STL_HEADER + _STL_TRIANGLE * triangles
        if len(content) < end or len(content[end:].rstrip(b"\0 \r\n")) >= _STL_TRIANGLE:
            held = (len(content) - _STL_HEADER) // _STL_TRIANGLE
            raise ValueError(f"its header counts {triangles:,} triangles, but it holds {held:,}")
        return bytes(_STL_HEADER - 4) + content[_STL_HEADER - 4 : end], triangles
    # A solid's name may hold any keyword.
    text = re.sub(r"(?m)^[ \t]*((?:end)?solid).*", r"\1", _text(content).lower())
    if "vertex" in text[text.rfind("endsolid") + 1 :]:
        raise ValueError("it is cut short: it does not end with 'endsolid'")
    corners = re.findall(r"vertex\s+(\S+)\s+(\S+)\s+(\S+)", text)
    triangles = len(re.findall(r"\bfacet\s+normal|\bfacet\s+outer", text))
    if len(corners) != 3 * triangles:
        raise ValueError(f"its {triangles:,} facets have {len(corners):,} vertices, not three each")
    lines = "".join(f"vertex {x} {y} {z}\n" for x, y, z in corners)
    return f"solid\n{lines}endsolid\n".encode(), triangles


def normalised_dae(content: bytes, materials: bool) -> tuple[bytes, int]:
    """Drop line strips and broken materials, for either of which trimesh skips a whole mesh."""
    root = ElementTree.fromstring(content.lstrip())
    by_url = {f"#{each.get('id')}": each for each in root.iterfind(".//{*}node[@id]")}
    by_url |= {f"#{each.get('id')}": each for each in root.iterfind("*/*[@id]")}
    for unit in root.iterfind("{*}asset/{*}unit[@meter]"):
        unit.set("meter", str(float(unit.attrib["meter"].replace(",", "."))))
    for mesh in root.findall(".//{*}mesh"):
        mesh[:] = [each for each in mesh if not each.tag.endswith("linestrips")]
        for faces in (*mesh.findall("{*}polylist"), *mesh.findall("{*}polygons")):
            _cut_dae_polygons(mesh, faces)
    for bound in root.findall(".//{*}bind_material/*"):
        bound[:] = [each for each in bound if materials and each.get("target") in by_url]

    @cache
    def triangles(element: ElementTree.Element) -> int:
        """A lower bound on the triangles in or below an element."""
        tag = element.tag.rpartition("}")[2]
        if tag == "instance_controller":
            raise ValueError("it is skinned or morphed; export it as a static mesh")
        if tag in ("instance_visual_scene", "instance_node", "instance_geometry"):
            if (url := element.get("url", "")) not in by_url:
                raise ValueError(f"it uses {url!r}, which it does not hold")
            return triangles(by_url[url])
        if tag == "polylist":
            return sum(int(sides) - 2 for sides in element.findtext("{*}vcount", "").split())
        if tag in ("triangles", "polygons", "tristrips", "trifans"):
            return int(element.get("count", 0))
        return sum(map(triangles, element))

    return ElementTree.tostring(root), sum(map(triangles, root.iterfind("{*}scene")))


def _cut_dae_polygons(mesh: ElementTree.Element, faces: ElementTree.Element) -> None:
    """Turn a <polylist> or <polygons> into <triangles>. trimesh would make a fan of each face."""
    offsets = [(x.get("semantic"), int(x.get("offset", 0))) for x in faces.iterfind("{*}input")]
    stride, vertex = 1 + max(offset for _, offset in offsets), dict(offsets)["VERTEX"]
    lists, counts = faces.findall("{*}p"), faces.findtext("{*}vcount", "").split()
    words = [(each.text or "").split() for each in lists]
    sides = list(map(int, counts)) or [len(each) // stride for each in words]
    if max(sides, default=0) <= 3:
        return
    inputs = {each.get("semantic"): each for each in mesh.iterfind("{*}vertices/{*}input")}
    sources = {f"#{each.get('id')}": each.findtext("{*}float_array", "") for each in mesh}
    numbers = sources[inputs["POSITION"].attrib["source"]]
    corners = np.array([word for each in words for word in each], np.int64).reshape(-1, stride)
    points = np.array(numbers.split(), np.float64).reshape(-1, 3)[corners[:, vertex]].tolist()
    spans = [(a, b) for a, b in pairwise([0, *accumulate(sides)]) if b - a > 2]
    order = [a + i for a, b in spans for each in triangulate(points[a:b]) for i in each]
    lists[0].text = " ".join(map(str, corners[order].ravel()))
    faces[:] = [*faces.findall("{*}input"), lists[0]]
    faces.tag = re.sub(r"poly\w+$", "triangles", faces.tag)
    faces.set("count", str(len(order) // 3))


def check_gltf(content: bytes) -> None:
    """Refuse what trimesh would leave out, or read as other points."""
    if content.startswith(b"glTF"):  # a GLB, whose first chunk is the same JSON
        content = content[20 : 20 + int.from_bytes(content[12:16], "little")]
    header = json.loads(content)
    for primitive in (each for mesh in header.get("meshes", ()) for each in mesh["primitives"]):
        points = header["accessors"][primitive["attributes"]["POSITION"]]
        if "bufferView" not in points or "sparse" in points or points.get("normalized"):
            raise ValueError("its vertices are compressed; export it without compression")
        if primitive.get("mode") == _GLTF_FAN:
            raise ValueError("it has triangle fans; export it as triangles")


def _text(content: bytes) -> str:
    # Only comments and names are ever outside ASCII.
    return re.sub(r"\r\n?", "\n", content.decode(json.detect_encoding(content), errors="replace"))

"""Put an OBJ or STL file into the one spelling of its format that trimesh reads without loss.

Each function also counts the file's triangles, as a check on what comes back.
"""

import codecs
import json
import re

_STL_HEADER, _STL_TRIANGLE = 84, 50  # bytes


def plain_obj(content: bytes, first_object: bool) -> tuple[bytes, int]:
    """Vertices, materials, and faces that number their vertices from the start of the file."""
    lines, vertices, triangles, is_over = [], 0, 0, False
    for line in re.sub(r"\\[ \t]*\n", " ", _text(content)).split("\n"):
        keyword, *words = line.partition("#")[0].split() or [""]
        if keyword == "v":
            vertices += 1
        elif keyword == "f" and len(words) > 2 and not is_over:
            numbers = [int(word.partition("/")[0]) for word in words]
            numbers = [each + vertices + 1 if each < 0 else each for each in numbers]
            if min(numbers) < 1:
                raise ValueError(f"the face {' '.join(words)[:80]!r} names a missing vertex")
            words, triangles = list(map(str, numbers)), triangles + len(words) - 2
        elif keyword == "surf":
            raise ValueError("it has free-form surfaces; export it as polygons")
        elif keyword not in ("mtllib", "usemtl") or first_object:
            # To MuJoCo, an object ends at any `o` or `g` that has more on its line.
            is_over |= first_object and triangles > 0 and bool(re.match(r"\s*[og][ \t]", line))
            continue
        lines.append(" ".join([keyword, *words]))
    return "\n".join(lines).encode(), triangles


def plain_stl(content: bytes) -> tuple[bytes, int]:
    # A binary file may begin with "solid" too, but the top byte of its count is never text.
    if content[_STL_HEADER - 1 : _STL_HEADER] == b"\0" and content[:2] != codecs.BOM_UTF16_LE:
        triangles = int.from_bytes(content[_STL_HEADER - 4 : _STL_HEADER], "little")
        end = _STL_HEADER + _STL_TRIANGLE * triangles
        if len(content) < end or len(content[end:].rstrip(b"\0 \r\n")) >= _STL_TRIANGLE:
            room = (len(content) - _STL_HEADER) // _STL_TRIANGLE
            raise ValueError(f"its header counts {triangles:,} triangles, but it holds {room:,}")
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


def _text(content: bytes) -> str:
    # Only comments and names are ever outside ASCII.
    return re.sub(r"\r\n?", "\n", content.decode(json.detect_encoding(content), errors="replace"))

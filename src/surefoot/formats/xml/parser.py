"""Parse an XML file with expat, as leniently as ROS does, and within limits."""

import itertools
import json
import re
from functools import partial
from pathlib import Path
from xml.parsers import expat

from surefoot.errors import FileError
from surefoot.formats.xml.tree import Comment, Element

MAX_BYTES = 16 * 2**20
MAX_ELEMENTS = 100_000
MAX_DEPTH = 200

# Only encodings other than Unicode's count, since exporters declare UTF-16 for UTF-8.
_DECLARED = re.compile(rb"""(?i)<\?xml\s[^<>]{0,100}?encoding\s*=\s*["'](?!utf)([\w.:-]{1,40})""")
_COMMENT = re.compile(r"<!\[CDATA\[.*?(?:]]>|\Z)|<!--(.*?)-->|(<\?xml\s[^<>]*>)|<!--.*", re.DOTALL)


def read_xml(path: Path, *, keep_comments: bool = False) -> Element:
    """Return the root element of a file. Entities are refused, and CDATA is dropped."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise FileError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if content.startswith(b"PK"):
        raise FileError(f"{path} is an archive; open a saved model with sf.Model.load")
    if not content.strip():
        raise FileError(f"{path} is empty")
    if len(content) > MAX_BYTES:
        raise FileError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB")
    # Expat knows neither UTF-32 nor Shift-JIS and its like, and stops at a stray byte in a comment.
    encoding: str = json.detect_encoding(content)  # it tells UTF-8, -16 and -32 apart as XML does
    if encoding == "utf-8" and (declared := _DECLARED.search(content)):
        encoding = declared[1].decode()
    try:
        text = content.decode(encoding, errors="replace")
    except (LookupError, ValueError) as error:
        raise FileError(f"{path}:1: cannot decode the file ({error}); save it as UTF-8") from None
    text = text.rstrip("\0\x1a \r\n")  # editors pad with NUL or Ctrl-Z
    return _parse(path, _COMMENT.sub(partial(_well_formed, keep_comments), text))


def _well_formed(keep_comments: bool, found: re.Match[str]) -> str:
    """ROS allows `--` in a comment, and a declaration anywhere. Every line keeps its number."""
    if found.lastindex is None:
        return found[0]
    if keep_comments and found[1]:
        return f"<!--{re.sub('-(?=-|$)', '- ', found[1])}-->"
    return "".join(re.findall(r"\r\n?|\n", found[0]))


def _parse(path: Path, text: str) -> Element:
    parser, top = expat.ParserCreate(), Element(path, 0, "", {})
    open_elements, numbers = [top], itertools.count(1)

    def start(tag: str, attributes: dict[str, str]) -> None:
        above, line = open_elements[-1], parser.CurrentLineNumber
        element = Element(path, line, tag, attributes, None if above is top else above)
        if len(open_elements) > MAX_DEPTH:
            raise element.error(f"is nested deeper than the limit of {MAX_DEPTH}")
        if next(numbers) > MAX_ELEMENTS:
            raise element.error(f"is beyond the limit of {MAX_ELEMENTS:,} elements")
        open_elements.append(element)
        above.children.append(element)

    def keep(content: str) -> None:
        if not content.isspace():
            element = open_elements[-1]
            element.texts.setdefault(len(element.children), []).append(content)

    def refuse(declared: str, name: str, *_: object) -> None:
        place = f"{path}:{parser.CurrentLineNumber}"
        raise FileError(f"{place}: <!DOCTYPE>: declares {declared} {name!r}, which is not expanded")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: open_elements.pop()
    parser.buffer_size, parser.buffer_text = len(text) + 1, True
    parser.CharacterDataHandler = keep
    parser.CommentHandler = lambda content: keep(Comment(content))
    parser.StartCdataSectionHandler = lambda: setattr(parser, "CharacterDataHandler", None)
    parser.EndCdataSectionHandler = lambda: setattr(parser, "CharacterDataHandler", keep)
    # Either lets a small file grow without bound, and an entity can name any other file.
    parser.EntityDeclHandler = partial(refuse, "the XML entity")
    parser.AttlistDeclHandler = partial(refuse, "an attribute list for")
    try:
        parser.Parse(text.encode(errors="replace"), True)
    except expat.ExpatError as error:
        inside = open_elements[-1]
        where = "" if inside is top else f", within the <{inside.tag}> of line {inside.line}"
        cause = expat.ErrorString(error.code)
        raise FileError(f"{path}:{error.lineno}: not well-formed XML: {cause}{where}") from None
    return top.children[0]

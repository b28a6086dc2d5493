"""Parse an XML file with expat, as leniently as ROS does, and within limits."""

import itertools
import re
from functools import partial
from pathlib import Path
from xml.parsers import expat

from surefoot.errors import FileError
from surefoot.formats.xml.tree import Comment, Element

MAX_BYTES = 16 * 2**20
MAX_ELEMENTS = 100_000
MAX_DEPTH = 200

# Exporters declare UTF-16 for UTF-8 and the reverse, which expat tells apart by itself.
_DECLARED = re.compile(rb"""(?i)<\?xml\s[^<>]{0,100}?encoding\s*=\s*["'](?!utf)([\w.:-]{1,40})""")
_COMMENT = re.compile(rb"(?s)<!\[CDATA\[.*?(?:]]>|\Z)|<!--(.*?)-->|(<\?xml\s[^<>]*>)|<!--.*")


def read_xml(path: Path, *, keep_comments: bool = False) -> Element:
    """Return the root element of a file. Entities are refused, and CDATA is dropped."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise FileError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if content.startswith(b"PK"):
        raise FileError(f"{path} is an archive; open a saved model with sf.Model.load")
    declared = _DECLARED.search(content)
    return parse_xml(content, path, declared[1].decode() if declared else "utf-8", keep_comments)


def parse_xml(content: bytes, path: Path, encoding: str, keep_comments: bool = False) -> Element:
    """Like `read_xml`, but of bytes. `path` names them in errors, and places their assets."""
    if not content.strip():
        raise FileError(f"{path} is empty")
    if len(content) > MAX_BYTES:
        raise FileError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB")
    parser = expat.ParserCreate(encoding)
    return _parse(parser, path, _COMMENT.sub(partial(_well_formed, keep_comments), content))


def _well_formed(keep_comments: bool, found: re.Match[bytes]) -> bytes:
    """ROS allows `--` or any byte in a comment, and a declaration anywhere. Lines stay in place."""
    if found.lastindex is None:
        return found[0]
    if keep_comments and found[1]:
        return b"<!--%b-->" % re.sub(rb"-(?=-|$)|[^\s -~]", b" ", found[1])
    return b"".join(re.findall(rb"\r\n?|\n", found[0]))


def _parse(parser: expat.XMLParserType, path: Path, content: bytes) -> Element:
    top = Element(path, 0, "", {})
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
    parser.buffer_size, parser.buffer_text = 3 * len(content), True
    parser.CharacterDataHandler = keep
    parser.CommentHandler = lambda content: keep(Comment(content))
    parser.StartCdataSectionHandler = lambda: setattr(parser, "CharacterDataHandler", None)
    parser.EndCdataSectionHandler = lambda: setattr(parser, "CharacterDataHandler", keep)
    # Either lets a small file grow without bound, and an entity can name any other file.
    parser.EntityDeclHandler = partial(refuse, "the XML entity")
    parser.AttlistDeclHandler = partial(refuse, "an attribute list for")
    try:
        parser.Parse(content, True)
    except (LookupError, ValueError) as error:
        raise FileError(f"{path}:1: cannot decode the file ({error}); save it as UTF-8") from None
    except expat.ExpatError as error:
        inside, rest = open_elements[-1], content[parser.ErrorByteIndex :]
        if inside is top and top.children and not rest.strip(b"\0\x1a \r\n"):
            return top.children[0]  # editors pad with NUL or Ctrl-Z
        where = "" if inside is top else f", within the <{inside.tag}> of line {inside.line}"
        cause = expat.ErrorString(error.code)
        if not rest[:1].isascii() or b"\0" in rest[:4]:
            where += "; its encoding may be the cause, so save it as UTF-8"
        raise FileError(f"{path}:{error.lineno}: not well-formed XML: {cause}{where}") from None
    return top.children[0]

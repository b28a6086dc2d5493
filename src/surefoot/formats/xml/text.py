"""Turn an XML file into text that a strict parser takes, with every line where it was."""

import html
import json
import re
from pathlib import Path

from surefoot.errors import FileError

MAX_BYTES = 16 * 2**20
UNDECODABLE = "\N{REPLACEMENT CHARACTER}"
EVALUATED = "xacro-comment"  # the processing instruction that holds a comment for xacro

_SWITCH = "xacro:eval-comments"
_ENCODING = re.compile(rb"""<\?xml\s[^<>]{0,100}?encoding\s*=\s*["']([\w.:-]{1,40})["']""")
# What ROS's parser forgives: `--` within a comment, and a declaration that is not at the start.
_ASIDES = re.compile(r"<!\[CDATA\[.*?(?:]]>|\Z)|(<!--.*?-->|<\?xml\s[^<>]*>)|<!--.*", re.DOTALL)


def read_text(path: Path) -> str:
    """Without comments and the declaration. Bytes that mean nothing become `UNDECODABLE`."""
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
    try:
        text = content.decode(_encoding(content), errors="replace")
    except (LookupError, ValueError) as error:
        raise FileError(f"{path}:1: cannot decode the file ({error}); save it as UTF-8") from None
    text = re.sub(r"\r\n?", "\n", text).rstrip("\0\x1a \n")  # editors pad with NUL or Ctrl-Z
    is_evaluated, end = False, 0

    def replacement(found: re.Match[str]) -> str:
        nonlocal is_evaluated, end
        if not (aside := found[1]):
            return found[0]
        # As in xacro, any tag or text ends what its switch began.
        is_evaluated, end = is_evaluated and not text[end : found.start()].strip(), found.end()
        if _SWITCH in aside:
            is_evaluated = f"{_SWITCH}:off" not in aside
        elif is_evaluated:
            return f"<?{EVALUATED} {html.escape(aside[4:-3])}?>"
        return "\n" * aside.count("\n")

    return _ASIDES.sub(replacement, text)


def _encoding(content: bytes) -> str:
    # JSON tells UTF-8, -16 and -32 apart as XML does: by a byte order mark, or by the first zeros.
    unicode_form = json.detect_encoding(content)
    if unicode_form != "utf-8" or not (declaration := _ENCODING.search(content)):
        return unicode_form
    declared = declaration[1].decode()
    # Exporters declare UTF-16 in files that plainly are not.
    return declared if "<?xml".encode(declared) == b"<?xml" else unicode_form

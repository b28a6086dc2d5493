"""Load damaged copies of robot files, and list each that crashes or hangs the reader.

    python scripts/fuzz_readers.py FILE... [--cases 1000] [--seed 0] [--seconds 10] [--keep FOLDER]

Any URDF, xacro or MJCF files serve as seeds. A copy must load, or raise a `SurefootError`.
"""

import argparse
import random
import re
import signal
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import surefoot as sf

VALUE = re.compile(rb'(?<==")[^"]*(?=")')
ATTRIBUTE = re.compile(rb'\s[\w:]+="[^"]*"')
NUMBER = re.compile(rb'(?<=[" ])-?\d*\.?\d+(?=[" ])')
TAG = re.compile(rb"(?<=<)[\w:]+(?=[^<>]*/>)")
ELEMENT_START = re.compile(rb"<([\w:]+)[^<>]*>")

NUMBERS = b"0 -0 -1 1 2 0.5 1e-7 1e-30 1e-200 5e-324 1e6 1e11 -1e11 1e30 1e308 1e999".split()
VALUES = [
    *NUMBERS,
    *b"nan inf -inf 1,5 1.2. 0x10 world true false auto . .. / ${1/0} ${x} $(arg) &#10;".split(),
    *b"fixed planar floating spherical prismatic continuous ball free slide mesh plane".split(),
    *(b"", b" ", b"0 0", b"0 0 0", b"0 0 0 0", b"1 -1", b"1 1 1 1 1 1 1", b"0 0 0 0 0 0"),
    *(b"package://", b"file://", b"$(find a)/b", b"a" * 5000, b"9" * 5000, "é٣²".encode()),
]
OPTIONS = [
    {},
    {"strict": True},
    {"floating": True, "ground": True},
    {"floating": False, "control": "position", "unsupported": "skip"},
    {"self_collision": True, "control": "velocity"},
]


class Finding(NamedTuple):
    case: int
    seed_file: Path
    options: dict
    content: bytes
    problem: str


def _swap(text: bytes, rng: random.Random, pattern: re.Pattern, choices: Sequence[bytes]) -> bytes:
    if not (matches := list(pattern.finditer(text))):
        return text
    match = rng.choice(matches)
    return text[: match.start()] + rng.choice(choices) + text[match.end() :]


def _element(text: bytes, rng: random.Random) -> tuple[int, int]:
    """Where a random element other than the root starts and ends."""
    if not (starts := list(ELEMENT_START.finditer(text))[1:]):
        return 0, 0
    start = rng.choice(starts)
    if start[0].endswith(b"/>"):
        return start.span()
    depth = 0
    for tag in re.compile(rb"<(/?)%s(?:\s[^<>]*)?(?<!/)>" % start[1]).finditer(text, start.start()):
        depth += -1 if tag[1] else 1
        if not depth:
            return start.start(), tag.end()
    return start.span()


def change_number(text: bytes, rng: random.Random) -> bytes:
    return _swap(text, rng, NUMBER, NUMBERS)


def change_value(text: bytes, rng: random.Random) -> bytes:
    return _swap(text, rng, VALUE, VALUES)


def borrow_value(text: bytes, rng: random.Random) -> bytes:
    """From an attribute of the same name, which makes loops and repeated names."""
    if not (attributes := ATTRIBUTE.findall(text)):
        return text
    chosen = rng.choice(attributes)
    return _swap(text, rng, re.compile(re.escape(chosen.split(b'"')[0]) + rb'"[^"]*"'), [chosen])


def change_attribute(text: bytes, rng: random.Random) -> bytes:
    return _swap(text, rng, ATTRIBUTE, [b"", *rng.choices(ATTRIBUTE.findall(text) or [b""])])


def change_tag(text: bytes, rng: random.Random) -> bytes:
    return _swap(text, rng, TAG, TAG.findall(text))


def drop_or_repeat_element(text: bytes, rng: random.Random) -> bytes:
    start, end = _element(text, rng)
    return text[:start] + text[start:end] * rng.choice([0, 0, 2, 5]) + text[end:]


def copy_element(text: bytes, rng: random.Random) -> bytes:
    (start, end), (target, _) = _element(text, rng), _element(text, rng)
    return text[:target] + text[start:end] + text[target:]


def damage_bytes(text: bytes, rng: random.Random) -> bytes:
    at = rng.randrange(len(text) + 1)
    return text[:at] + rng.randbytes(rng.randrange(4)) + text[at + rng.choice([0, 1, 9, 10**9]) :]


def change_encoding(text: bytes, rng: random.Random) -> bytes:
    names = ["utf-16", "utf-32-be", "shift_jis", "utf-7", "cp500", "idna", "hex", "unicode_escape"]
    declared = f'<?xml version="1.0" encoding="{rng.choice(names)}"?>{text.decode("latin-1")}'
    return declared.encode(rng.choice(["latin-1", *names[:5]]), "replace")


MUTATIONS: dict[Callable[[bytes, random.Random], bytes], int] = {  # and their weights
    change_number: 8,
    change_value: 5,
    borrow_value: 4,
    change_attribute: 3,
    change_tag: 1,
    drop_or_repeat_element: 4,
    copy_element: 2,
    damage_bytes: 1,
    change_encoding: 1,
}


def mutate(text: bytes, rng: random.Random) -> bytes:
    for mutation in rng.choices([*MUTATIONS], [*MUTATIONS.values()], k=rng.choice([1, 1, 2, 4])):
        text = mutation(text, rng)
    return text


class Hang(BaseException):
    """No `except Exception` in a reader can swallow it."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Of processor time, which a busy machine does not stretch."""

    def interrupt(*_: object) -> None:
        raise Hang(f"still running after {seconds:g} s")

    previous = signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def fuzz(files: Sequence[Path], cases: int, seed: int, seconds: float) -> tuple[int, list[Finding]]:
    """How many copies loaded, and those that neither loaded nor were refused."""
    loaded, findings = 0, []
    with tempfile.TemporaryDirectory() as scratch:
        copies = [_beside_links(file, Path(scratch, str(k))) for k, file in enumerate(files)]
        for case in range(cases):
            rng, file = random.Random(f"{seed} {case}"), files[case % len(files)]
            content, options = mutate(file.read_bytes(), rng), rng.choice(OPTIONS)
            (copy := copies[case % len(files)]).write_bytes(content)
            try:
                with time_limit(seconds), warnings.catch_warnings():
                    warnings.simplefilter("error", RuntimeWarning)  # an overflow in NumPy
                    warnings.simplefilter("ignore", sf.SurefootWarning)  # of a repair
                    sf.load(copy, missing_meshes="skip", **options)
                loaded += 1
            except sf.SurefootError:
                pass
            except (Exception, Hang):
                findings.append(Finding(case, file, options, content, traceback.format_exc(-4)))
    return loaded, findings


def _beside_links(file: Path, folder: Path) -> Path:
    """A place for the file's copy, from which its includes and meshes are still found."""
    folder.mkdir()
    for neighbour in file.resolve().parent.iterdir():
        if neighbour != file.resolve():
            (folder / neighbour.name).symlink_to(neighbour)
    return folder / file.resolve().name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=10, help="the time limit of one case")
    parser.add_argument("--keep", type=Path, help="a folder for the copies that fail")
    arguments = parser.parse_args()
    loaded, findings = fuzz(arguments.files, arguments.cases, arguments.seed, arguments.seconds)
    for case, file, options, content, problem in findings:
        print(f"case {case}, from {file}, with {options}:\n{problem}")
        if arguments.keep:
            arguments.keep.mkdir(parents=True, exist_ok=True)
            (arguments.keep / f"{case}-{file.name}").write_bytes(content)
    print(f"{arguments.cases} cases: {loaded} loaded, {len(findings)} crashed or hung")
    raise SystemExit(bool(findings))


if __name__ == "__main__":
    main()

"""Clips as people save them, and their resampling."""

import mujoco
import numpy as np
import pytest

import surefoot as sf
from surefoot.envs.clips import checked_clip, read_clip, resampled
from surefoot.envs.robots.default_humanoid import default_humanoid
from surefoot.formats.mjcf.export import to_mujoco

MODEL = default_humanoid()
NAMES = ["x", "y", "z", "qw", "qx", "qy", "qz", *MODEL.joint_names[1:]]


def motion(times):
    q = np.tile(MODEL.keyframe_q[0], (len(times), 1))
    q += 0.2 * np.sin(np.outer(times, np.linspace(1, 4, MODEL.nq)))
    q[:, 3:7] /= np.linalg.norm(q[:, 3:7], axis=1, keepdims=True)
    return q


ROWS = motion(np.arange(31) / 30)


def text(rows=ROWS, delimiter=",", header=(), end="\n"):
    lines = [header] * bool(header) + [[repr(x) for x in row] for row in np.asarray(rows).tolist()]
    return "".join(delimiter.join(line) + end for line in lines)


def loaded(tmp_path, content, quaternion="wxyz"):
    (path := tmp_path / "clip.csv").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    return checked_clip(read_clip(path, MODEL, quaternion), MODEL, quaternion)


XYZW = [0, 1, 2, 4, 5, 6, 3, *range(7, MODEL.nq)]
BACKWARDS = [*range(7), *range(MODEL.nq - 1, 6, -1)]
FLIPPED = ROWS.copy()
FLIPPED[::3, 3:7] *= -1
SAVED = {
    "header": text(header=NAMES),
    "quoted header": text(header=[f'"{name}, rad"' for name in NAMES]),
    "numbered columns": text(header=[*map(str, range(MODEL.nq))]),
    "joints in the header's order": text(ROWS[:, BACKWARDS], header=[NAMES[k] for k in BACKWARDS]),
    "a header as NumPy writes it": "# "
    + text(ROWS[:, BACKWARDS], header=[NAMES[k] for k in BACKWARDS]),
    "other spellings": text(
        ROWS[:, BACKWARDS], header=[f"{NAMES[k].upper()}_joint" for k in BACKWARDS]
    ),
    "semicolons": text(delimiter=";", header=NAMES),
    "decimal commas": "\ufeff" + text(delimiter=";", end="\r\n").replace(".", ","),
    "tabs": text(delimiter="\t"),
    "aligned by spaces": "# a comment\n" + text(delimiter="   ", end=" \n ") + "\n\n",
    "trailing commas": text(delimiter=", ", end=",\n") + ",,,\n",
    "quaternions of either sign": text(FLIPPED),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_clip_loads_alike_however_it_was_saved(name, tmp_path):
    np.testing.assert_allclose(loaded(tmp_path, SAVED[name]), ROWS, atol=1e-15)


def test_quaternions_may_end_with_w_when_so_told(tmp_path):
    np.testing.assert_allclose(loaded(tmp_path, text(ROWS[:, XYZW]), "xyzw"), ROWS, atol=1e-15)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text(ROWS[:, 1:]), "line 1: a row has 27 columns, but one for 'humanoid' needs 28"),
        (text() + "1,2\n" + text(), "line 32: a row has 2 columns"),
        (text().replace("0.75", "abc", 1), "line 1, column 3: 'abc' is no finite number"),
        (text(ROWS * np.nan), "'nan' is no finite number"),
        (text(ROWS[:, XYZW], header=[NAMES[k] for k in XYZW]), "quaternion=xyzw"),
        (text(np.c_[ROWS[:, :7], np.degrees(ROWS[:, 7:])]), "angles are in rad"),
        (text(np.roll(ROWS, 4, axis=1)), "must be a quaternion"),
        (text(ROWS[:1]), "two rows or more"),
        (
            text(np.c_[ROWS[:, :3], [[0, 0, 0.6, 0.8]] * 31, ROWS[:, 7:]]),
            "upright with the option quaternion=xyzw",
        ),
        (
            text(ROWS[:, BACKWARDS], header=[*(NAMES[k] for k in BACKWARDS[:-1]), "typo"]),
            "'typo' is no joint",
        ),
        ("", "two rows or more"),
        (text().encode("utf-16"), "UTF-8"),
    ],
    ids=range(12),
)
def test_a_bad_clip_gets_an_error_with_the_cause(content, message, tmp_path):
    with pytest.raises(sf.SurefootError, match=message):
        loaded(tmp_path, content)


def test_resampling_gives_the_motion_and_mujocos_velocities():
    (q, v), times = resampled(ROWS, 30, 0.02), 0.02 * np.arange(51)
    np.testing.assert_allclose(q, motion(times), atol=1e-5)
    twin, expected = to_mujoco(MODEL, 0.002), np.zeros_like(v)
    for row, before, after in zip(
        expected, motion(times - 1e-6), motion(times + 1e-6), strict=True
    ):
        mujoco.mj_differentiatePos(twin, row, 2e-6, before, after)
    np.testing.assert_allclose(v, expected, atol=2e-3)

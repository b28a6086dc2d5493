import pytest

from surefoot.formats.xml.spelling import near_miss

NAMES = ["axis", "xyz", "rpy", "limit", "inertial", "collision", "damping", "friction", "mass"]


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("axes", "axis"),
        ("Axis", "axis"),
        ("xzy", "xyz"),
        ("ypr", "rpy"),
        ("limits", "limit"),
        ("inertia", "inertial"),
        ("colision", "collision"),
        ("colisions", "collision"),
        ("dampening", "damping"),
        ("firction", "friction"),
        ("mas", "mass"),
    ],
)
def test_a_slip_is_matched_with_the_name_that_was_meant(name, right):
    assert near_miss(name, NAMES) == right


@pytest.mark.parametrize(
    "name",
    ["drake:axis", "stiction", "collision_checking", "gazebo", "spring", "mesh", "max", "fraction"],
)
def test_another_word_is_no_slip(name):
    assert near_miss(name, NAMES) is None

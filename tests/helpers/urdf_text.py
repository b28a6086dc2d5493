"""Pieces of URDF files for the tests."""

import pytest

import surefoot as sf

BALL = '<collision><geometry><sphere radius="0.1"/></geometry></collision>'
LIMIT = '<limit lower="-1" upper="1" effort="10" velocity="5"/>'


def link(name, content="", mass=1, moments=(1, 1, 1), origin=""):
    inertia = 'ixx="{}" iyy="{}" izz="{}" ixy="0" ixz="0" iyz="0"'.format(*moments)
    inertial = f'<inertial>{origin}<mass value="{mass}"/><inertia {inertia}/></inertial>'
    return f'<link name="{name}">{"" if mass is None else inertial}{content}</link>\n'


def joint(parent, child, kind="revolute", content=LIMIT, name=None):
    ends = f'<parent link="{parent}"/><child link="{child}"/>'
    return (
        f'<joint name="{child if name is None else name}" type="{kind}">{ends}{content}</joint>\n'
    )


def mesh(filename, extra=""):
    return f'<collision><geometry><mesh filename="{filename}" {extra}/></geometry></collision>'


def write_urdf(path, *elements, version=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    declared = f' version="{version}"' if version else ""
    path.write_text(f'<robot name="r"{declared}>\n{"".join(elements)}</robot>', "utf-8")
    return path


def reported(model, *words):
    return any(all(word in str(entry) for word in words) for entry in model.report)


def repairing():
    """Expect the warning of a load that repairs its file."""
    return pytest.warns(sf.SurefootWarning, match="was repaired")

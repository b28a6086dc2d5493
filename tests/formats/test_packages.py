"""A mesh comes from the package that its name gives, and never from another."""

import pytest
import trimesh

import surefoot as sf
from urdf_text import link, mesh, repairing, reported, write_urdf

GRIP = "package://grip/meshes/base.stl"


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def package(tmp_path):
    def package(folder, size, name=None, file="meshes/base.stl"):
        """With a cube whose half-extent tells it from the others."""
        (path := tmp_path / folder / file).parent.mkdir(parents=True, exist_ok=True)
        trimesh.creation.box([2 * size] * 3).export(path)
        if name:
            text = f"<package><!-- <name>old</name> -->\n<name> {name} </name></package>"
            (tmp_path / folder / "package.xml").write_text(text)

    return package


@pytest.fixture
def sizes(tmp_path):
    def sizes(*references, **options):
        path = write_urdf(tmp_path / "arm/urdf/r.urdf", link("a", "".join(map(mesh, references))))
        return sf.load(path, **options).shape_size[:, 0].tolist()

    return sizes


@pytest.mark.parametrize("variable", [None, "ROS_PACKAGE_PATH"])
@pytest.mark.parametrize(
    ("folder", "name"),
    [("ws/src/tools/grip", None), ("ws/src/grip", "grip"), ("ws/a/b/c/hand-main", "grip")],
)
def test_a_package_deep_in_a_search_path_wins_over_the_mesh_beside_the_robot(
    package, sizes, monkeypatch, folder, name, variable
):
    package("arm", 1)
    package("arm/urdf", 1)
    package("ws", 1)
    package(folder, 2, name)
    if variable:
        monkeypatch.setenv(variable, "ws")
    assert sizes(GRIP, package_paths=[] if variable else ["ws"]) == [2]


def test_package_xml_counts_for_more_than_a_folders_name(package, sizes):
    package("ws/grip", 1, "old_grip")
    package("ws/docs/grip", 2)
    package("ws/src/tools/hand", 3, "grip")
    assert sizes(GRIP, package_paths=["ws"]) == [3]


def test_renamed_packages_above_and_beside_the_robot_need_no_search_path(package, sizes):
    package("arm", 1, "arm_description")
    package("grip-1.0", 2, "grip")
    assert sizes("package://arm_description/meshes/base.stl", GRIP, strict=True) == [1, 2]


def test_another_letter_case_in_the_package_wins_over_another_package(package, sizes):
    package("arm", 1)
    package("grip", 2, file="meshes/base.STL")
    assert sizes(GRIP) == [2]


def test_a_mesh_that_its_package_lacks_is_missing(package, sizes):
    package("arm", 1)
    package("grip", 2, file="meshes/finger.stl")
    with pytest.raises(sf.FileError, match=r"(?s)cannot find.*grip.meshes.base\.stl"):
        sizes(GRIP)


@pytest.mark.parametrize("package_paths", [[], ["arm"]])
@pytest.mark.parametrize(
    ("name", "others"),
    [
        ("arm_description", []),
        (None, ["package://arm/meshes/link.stl"]),
        (None, ["package://renamed/meshes/base.stl"]),
    ],
)
def test_a_folder_that_is_another_package_does_not_stand_in(
    package, sizes, name, others, package_paths
):
    package("arm", 1, name)
    with pytest.raises(sf.FileError, match=f"cannot find the collision mesh '{GRIP}'"):
        sizes(GRIP, *others, package_paths=package_paths)


def test_a_package_out_of_sight_is_not_replaced_in_silence(package, sizes):
    package("arm", 1)
    package("vendor/grip", 2)
    with repairing():
        sizes(GRIP)
    with pytest.raises(sf.FileError, match="strict"):
        sizes(GRIP, strict=True)
    assert sizes(GRIP, strict=True, package_paths=["."]) == [2]


@pytest.mark.parametrize("name", ["arm", "arm_description", "all/robots/arm_description"])
def test_the_folder_that_the_robot_lies_in_is_a_package_by_its_name(package, sizes, name):
    package("arm", 1)
    assert sizes(f"package://{name}/meshes/base.stl", strict=True) == [1]


def test_a_search_path_stands_in_before_the_robots_own_folder(package, sizes):
    package("arm", 1)
    package("elsewhere", 2)
    with repairing():
        assert sizes(GRIP, package_paths=["elsewhere"]) == [2]


def test_a_stand_in_that_is_only_drawn_is_a_cosmetic_repair(package, tmp_path):
    package("arm", 1)
    visual = mesh(GRIP).replace("collision", "visual")
    model = sf.load(write_urdf(tmp_path / "arm/urdf/r.urdf", link("a", visual)))
    assert [entry.is_cosmetic for entry in model.report if entry.action == "repaired"] == [True]


@pytest.mark.parametrize(
    ("references", "options"),
    [
        ([GRIP], {}),
        ([GRIP], {"package_paths": ["arm"]}),
        ([GRIP], {"package_paths": ["mistyped"]}),
        ([GRIP, "package://other/meshes/link.stl"], {}),
        (["package://grip/parts/link.stl"], {}),
        (["../../grip/meshes/base.stl"], {}),
        (["file:///ws/left/meshes/base.stl", "file:///ws/right/meshes/base.stl"], {}),
    ],
)
def test_a_doubtful_stand_in_is_a_repair(package, sizes, references, options):
    for file in ("meshes/base.stl", "meshes/link.stl", "urdf/link.stl"):
        package("arm", 1, file=file)
    with repairing():
        assert sizes(*references, **options) == [1] * len(references)
    with pytest.raises(sf.FileError, match=r"not where its name says.*strict=True"):
        sizes(*references, **options, strict=True)


def test_a_visual_is_found_in_the_same_way(package, tmp_path):
    package("arm", 1, "arm")
    package("ws/src/hand", 2, "grip")
    visual = mesh(GRIP).replace("collision", "visual")
    path = write_urdf(tmp_path / "arm/urdf/r.urdf", link("a", visual))
    assert reported(sf.load(path), "visual mesh", "not found")
    assert len(sf.load(path, package_paths=["ws"]).visuals) == 1


def test_links_that_form_a_cycle_end_the_search(package, sizes, tmp_path):
    package("ws/src/grip", 2)
    (tmp_path / "ws/src/again").symlink_to(tmp_path / "ws")
    assert sizes(GRIP, package_paths=["ws"]) == [2]

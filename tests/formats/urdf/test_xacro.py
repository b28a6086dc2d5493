import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import trimesh

import surefoot as sf
from surefoot.formats.urdf import xacro_macros
from urdf_text import joint, link, mesh, repairing, reported, write_urdf


def write_xacro(path, *parts):
    path.parent.mkdir(parents=True, exist_ok=True)
    start = '<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">'
    path.write_text(f"{start}\n{''.join(parts)}</robot>")
    return path


def include(filename, extra=""):
    return f'<xacro:include filename="{filename}" {extra}/>\n'


def macro(name, body, params=""):
    return f'<xacro:macro name="{name}" params="{params}">\n{body}</xacro:macro>\n'


@pytest.fixture
def path(tmp_path):
    return tmp_path / "arm/urdf/arm.urdf.xacro"


def test_a_xacro_file_gives_the_model_of_its_expansion(path, tmp_path):
    limit = '<limit lower="{}" upper="{}" effort="1" velocity="1"/>'
    body = link("${name}", mesh("file://$(find parts)/meshes/cube.stl"), mass="${2 * mass}")
    body += joint("base", "${name}", content='<xacro:insert_block name="limit"/>')
    write_xacro(tmp_path / "parts/urdf/leg.xacro", macro("leg", body, "name mass:=1 *limit"))
    (tmp_path / "parts/meshes").mkdir()
    trimesh.creation.box().export(tmp_path / "parts/meshes/cube.stl")
    (tmp_path / "parts/sizes.yaml").write_text("base: 5\n")
    write_xacro(
        path,
        include("$(find parts)/urdf/*.xacro"),
        include("$(find absent)/extras.xacro", 'optional="true"'),
        '<xacro:arg name="mass" default="1"/><xacro:arg name="tail" default="true"/>',
        """<xacro:property name="sizes" value="${xacro.load_yaml('$(find parts)/sizes.yaml')}"/>""",
        link("base", mass="${sizes.base}"),
        f'<xacro:leg name="leg" mass="$(arg mass)">{limit.format("${-1/2}", 1)}</xacro:leg>',
        f'<xacro:if value="$(arg tail)">{link("tail")}</xacro:if>',
        '<gazebo><plugin file="$(find absent)/x.so"/></gazebo>',
    )
    plain = write_urdf(
        tmp_path / "plain.urdf",
        link("base", mass=5),
        link("leg", mesh("parts/meshes/cube.stl"), mass=6),
        joint("base", "leg", content=limit.format(-0.5, 1)),
    )
    model = sf.load(path, xacro_args={"mass": 3, "tail": False, "tails": "1"})
    assert model.digest == sf.load(plain).digest and model.body_mass.tolist() == [0, 5, 6]
    assert reported(model, "ignored", "'tails'", "did you mean 'tail'")


def test_a_package_elsewhere_needs_package_paths(path, tmp_path):
    write_xacro(tmp_path / "far/away/parts/base.xacro", link("base"))
    write_xacro(path, include("$(find parts)/base.xacro"))
    with pytest.raises(sf.FileError, match=r"xacro:2: <xacro:include>.*package_paths. Tried"):
        sf.load(path)
    assert sf.load(path, package_paths=[tmp_path / "far/away"]).body_names == ("world", "base")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (link("a", mass="${-1}"), "<mass> of link 'a': mass must not be negative"),
        (link("a", mass="${weight}"), "<mass>.*'weight' is not defined"),
        (link("a", mass="${1/0}"), "<mass>.*division by zero"),
        (link("a", mass="$(arg m)"), "<mass>.*Undefined substitution argument m"),
        ("<xacro:wheel/>", "<xacro:wheel>.*unknown macro"),
        ("<link>", "not well-formed"),
    ],
)
def test_an_error_names_the_included_file_and_its_line(path, body, message):
    write_xacro(path.with_name("part.xacro"), macro("part", body))
    with pytest.raises(sf.FileError, match=f"part.xacro:3: {message}"):
        sf.load(write_xacro(path, include("part.xacro"), "<xacro:part/>"))


def test_expressions_in_text_are_evaluated_in_order(path):
    write_xacro(
        path,
        '<xacro:property name="items" value="${[1]}"/>${items.append(7)}',
        macro("add", "${items.append(n)}", "n"),
        '<xacro:add n="2"/><xacro:if value="false">${items.append(100)}</xacro:if>',
        link("a", mass="${python.sum(items)}"),
        "${items.append(100)}<gazebo><![CDATA[${no expression}]]></gazebo>",
        '${xacro.warning("heavy", 10)}',
    )
    model = sf.load(path)
    assert model.body_mass[1] == 10 and reported(model, "xacro's warning", "heavy 10")


def test_xacro_fatal_in_text_stops_the_load(path):
    check = '<xacro:if value="$(arg bad)">${xacro.fatal("no")}</xacro:if>'
    write_xacro(path, link("a"), check)
    assert sf.load(path, xacro_args={"bad": False}).nbody == 2
    with pytest.raises(sf.FileError, match=r"xacro:3: <xacro:if>: no "):
        sf.load(path, xacro_args={"bad": True})


def test_text_keeps_its_value_through_a_macro(path):
    spring = macro("spring", "<gazebo><springStiffness>${k}</springStiffness></gazebo>", "k")
    write_xacro(path, link("a"), spring, '<xacro:spring k="$(arg k)"/>')
    assert sf.load(path, xacro_args={"k": 0}).nbody == 2
    with pytest.raises(sf.FileError, match="spring is not simulated"):
        sf.load(path, xacro_args={"k": 2})


def test_an_include_from_a_package_that_is_nowhere_is_a_repair(path):
    write_xacro(path.with_name("base.xacro"), link("base"))
    write_xacro(path, include("$(find renamed)/urdf/base.xacro"))
    with repairing():
        assert sf.load(path).body_names == ("world", "base")
    with pytest.raises(sf.FileError, match="strict=True"):
        sf.load(path, strict=True)
    (path.parents[1] / "package.xml").write_text("<package><name>arm</name></package>")
    with pytest.raises(sf.FileError, match="cannot find package://renamed"):
        sf.load(path)


def test_include_cycles_are_refused(path):
    write_xacro(path.with_name("b.xacro"), include(path.name))
    with pytest.raises(sf.FileError, match=r"cycle: arm.urdf.xacro -> b.xacro -> arm.urdf.xacro"):
        sf.load(write_xacro(path, include("b.xacro")))


DOUBLING_MACROS = "".join(macro(f"m{k + 1}", f"<xacro:m{k}/>" * 2) for k in range(40))
DOUBLING_TEXT = "".join(
    f'<xacro:property name="p{k + 1}" value="${{p{k}}}${{p{k}}}"/>' for k in range(40)
)
BOMBS = {
    "without end": macro("m", "<xacro:m/>") + "<xacro:m/>",
    "elements": macro("m0", "<a/>") + DOUBLING_MACROS + "<xacro:m40/>",
    "characters": '<xacro:property name="p0" value="ha"/>' + DOUBLING_TEXT + link("${p40}"),
}


@pytest.mark.parametrize("cause", BOMBS)
@pytest.mark.slow
def test_endless_expansion_is_refused(path, cause):
    start = sum(os.times()[:4])  # with the time of xacro's process
    with pytest.raises(sf.FileError, match=cause):
        sf.load(write_xacro(path, BOMBS[cause]))
    assert sum(os.times()[:4]) - start < 10


def test_an_expression_without_end_is_stopped(path, monkeypatch):
    monkeypatch.setattr(xacro_macros, "MAX_SECONDS", 0.2)
    with pytest.raises(sf.FileError, match=r"arm.urdf.xacro: xacro stopped. It may use 0.2 s"):
        sf.load(write_xacro(path, link("a", mass="${python.sum(python.range(10**18))}")))


@pytest.mark.parametrize(("encoding", "comment"), [("utf-16", "a - b"), ("utf-8-sig", "a -- b")])
def test_an_included_file_is_read_like_any_other_and_finds_its_neighbours(path, encoding, comment):
    mass = "${xacro.load_yaml('sizes.yaml').mass}"
    content = f"<!-- {comment} -->", link("Fuß", mass=mass), "<gazebo><sensor:camera/></gazebo>"
    part = write_xacro(path.parent / "parts/foot.xacro", *content)
    part.write_text(part.read_text(), encoding)
    part.with_name("sizes.yaml").write_text("mass: 3")
    model = sf.load(write_xacro(path, include("parts/foot.xacro")))
    assert model.body_names == ("world", "Fuß") and model.body_mass[1] == 3


def test_threads_share_neither_arguments_nor_warnings(path):
    write_xacro(path, link("a", mass="$(arg m)"), "${xacro.warning('of', $(arg m))}")
    with ThreadPoolExecutor(3) as pool:
        models = list(pool.map(lambda m: sf.load(path, xacro_args={"m": m}), [1, 2, 3]))
    for mass, model in enumerate(models, 1):
        warnings = [x.message for x in model.report if x.subject == "xacro's warning"]
        assert model.body_mass[1] == mass and warnings == [f"of {mass}"]


def test_a_urdf_runs_no_code_unless_asked(tmp_path):
    path = write_xacro(
        tmp_path / "r.urdf", '<xacro:property name="m" value="2"/>', link("a", "", "${m}")
    )
    with pytest.raises(sf.FileError, match=r":2: <xacro:property>.*xacro_args=\{\}"):
        sf.load(path)
    assert sf.load(path, xacro_args={}).body_mass[1] == 2


def test_loads_do_not_share_arguments(path):
    write_xacro(path, '<xacro:arg name="m" default="1"/>', link("a", mass="$(arg m)"))
    assert [sf.load(path, xacro_args=each).body_mass[1] for each in ({"m": "4"}, None)] == [4, 1]


def test_a_missing_library_gives_the_command(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "xacro", None)
    with pytest.raises(sf.SurefootError, match=r"extra 'xacro'; .*pip install"):
        sf.load(write_xacro(path, link("a")))


@pytest.mark.parametrize(
    "options", [{"xacro_args": ["a"]}, {"xacro_args": {"a": None}}, {"strict": "no"}]
)
def test_impossible_options_are_named(options):
    with pytest.raises(sf.ArgumentError, match=next(iter(options))):
        sf.load("cartpole", **options)


@pytest.mark.parametrize(
    "comments",
    [
        "{0}",
        "<!-- xacro:eval-comments -->\n{0}\n{0}",
        "<!-- xacro:eval-comments:on -->{0}<!-- xacro:eval-comments:off -->{0}",
        "<!-- xacro:eval-comments -->{0}<gazebo/>{0}",
        "<!-- xacro:eval-comments -->{0}text{0}",
    ],
)
def test_comments_are_evaluated_where_xacro_does(path, comments):
    import xacro

    comments = comments.format("<!-- <a?> & ${masses.append(1 < 2)} -->")
    start = '<xacro:property name="masses" value="${[1]}" lazy_eval="false"/>'
    write_xacro(path, start, comments, link("base", mass="${len(masses)}"))
    (mass,) = xacro.process_file(str(path)).getElementsByTagName("mass")
    assert sf.load(path).body_mass[1] == float(mass.getAttribute("value"))

"""The server, the Python entry and the command, without a browser."""

import socket
import threading
import urllib.request

import numpy as np
import psutil
import pytest
from typer.testing import CliRunner

import surefoot as sf
from paths import STORED
from surefoot import view
from surefoot.cli.main import app
from urdf_text import joint, link

CARTPOLE = sf.load("cartpole")


def listening():
    sockets = psutil.Process().net_connections()
    return {tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN}


def test_it_listens_on_loopback_only_and_until_it_is_closed(capsys):
    before = listening()
    with view.show(CARTPOLE) as viewer:
        ((host, port),) = listening() - before
        assert host == "127.0.0.1" and viewer.url == f"http://127.0.0.1:{port}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(viewer.url) as answer:
            assert b"</html>" in answer.read()
    assert listening() == before and capsys.readouterr().out == ""


def test_a_port_that_is_taken_is_an_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(sf.ArgumentError, match=f"cannot listen on '127.0.0.1', port {port}"):
            view.show(CARTPOLE, port=port)


def test_it_outlives_a_request_that_fails(caplog):
    with view.show(CARTPOLE, port=0) as viewer:
        served = threading.Event()
        viewer._requests.put(lambda: 1 / 0)
        viewer._requests.put(served.set)
        assert served.wait(60)
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "cartpole"}, "model must come from"),
        ({"path": np.zeros((4, 3))}, r"shape \(T, worlds, 2\)"),
        ({"path": np.zeros((0, 2))}, "at least one"),
        ({"path": [[0, 0], [np.nan, 0]]}, "world 0 in frame 1 is NaN"),
        ({"path": sf.Simulator(CARTPOLE).state()}, "this is one State"),
        ({"period": 0}, "period must be positive"),
        ({"shapes": "colision"}, "did you mean 'collision'"),
        ({"host": ""}, "host must be an address"),
        ({"port": 70000}, "port must be"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(sf.ArgumentError, match=message):
        view.show(**{"model": CARTPOLE, "path": np.zeros((2, 2)), "port": 0} | arguments)


def surefoot_view(*arguments):
    return CliRunner().invoke(app, ["view", *map(str, arguments)], catch_exceptions=False).output


def test_the_command_writes_a_page(tmp_path):
    output = surefoot_view(STORED / "failure-1.npz", "--html", page := tmp_path / "page.html")
    assert output == f"Saved {page}\n"
    assert "It fails " in page.read_text() and "BAD_CONTROL: world 1" in page.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cartpole", "--seconds", 1], "--seconds has no meaning without --html"),
        (["cartpole", "--html", "a.html", "--port", 0], "--port has no meaning with --html"),
        ([STORED / "run-2.npz", "--html", "a.html", "--seconds", 1], "for a recording"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(sf.ArgumentError, match=message):
        surefoot_view(*arguments)


def test_the_command_tells_of_what_the_robot_has_lost(tmp_path):
    lost = '<visual><geometry><mesh filename="gone.stl"/></geometry></visual>'
    links = link("rail") + link("cart", lost) + joint("rail", "cart", "prismatic")
    (file := tmp_path / "r.urdf").write_text(f'<robot name="r">{links}</robot>')
    output = surefoot_view(file, "--html", tmp_path / "page.html", "--seconds", 0.02)
    assert "`surefoot inspect` lists 1 thing repaired or ignored" in output


def test_a_page_that_leaves_out_frames_says_so(monkeypatch):
    monkeypatch.setattr(view.page, "MAX_FRAMES", 2)
    assert "cartpole, one frame in 3" in view.export(CARTPOLE, np.zeros((5, 2))).html

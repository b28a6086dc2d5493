"""The server, the Python entry and the command, without a browser."""

import socket
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path

import numpy as np
import psutil
import pytest

import surefoot as sf
from surefoot import view

STORED = Path(__file__).parents[1] / "stored"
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
        viewer._panel.requests.put(lambda: 1 / 0)
        viewer._panel.requests.put(served.set)
        assert served.wait(60)
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "cartpole"}, "model must come from"),
        ({"path": np.zeros((4, 3))}, r"shape \(T, worlds, 2\)"),
        ({"path": np.zeros((0, 2))}, "at least one"),
        ({"path": [[0, 0], [np.nan, 0]]}, "world 0 in frame 1 is NaN"),
        ({"period": 0}, "period must be positive"),
        ({"shapes": "colision"}, "did you mean 'collision'"),
        ({"host": ""}, "host must be an address"),
        ({"port": 70000}, "port must be"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(sf.ArgumentError, match=message):
        view.show(**{"model": CARTPOLE, "path": np.zeros((2, 2)), "port": 0} | arguments)


def surefoot_view(*arguments, prelude=""):
    program = f"import sys\n{prelude}\nfrom surefoot.cli.main import main\nmain()"
    command = [sys.executable, "-c", program, "view", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def test_the_command_writes_a_page(tmp_path):
    result = surefoot_view(STORED / "failure-1.npz", "--html", page := tmp_path / "page.html")
    assert (result.returncode, result.stdout, result.stderr) == (0, f"Saved {page}\n", "")
    assert "Flagged. BAD_CONTROL: world 1" in page.read_text()


def test_a_missing_extra_gives_its_install_command():
    result = surefoot_view("cartpole", prelude="sys.modules['viser'] = None")
    assert result.returncode == 1 and "needs viser, of the extra 'view'" in result.stderr

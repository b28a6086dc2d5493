"""Start and stop viser's server, without its banners and its public tunnel."""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources

import rich
import viser
from viser._messages import RunJavascriptMessage

from surefoot import checks
from surefoot.errors import ArgumentError

LOOPBACK = "127.0.0.1"
_USUAL_PORT = 8080


class Server(viser.ViserServer):
    def __init__(self, host: str = LOOPBACK, port: int | None = None) -> None:
        """Without a `port` it takes 8080 or else any that is free, as it does for port 0."""
        port = _free_port(host, port)
        with _quiet():
            super().__init__(host, port, verbose=False)
        self.gui.configure_theme(show_logo=False, show_share_button=False)

    @property
    def url(self) -> str:
        host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(self.get_host(), self.get_host())
        return f"http://{f'[{host}]' if ':' in host else host}:{self.get_port()}"

    def adapt_page(self) -> None:
        """Mend the layout and the keyboard's focus, for which viser has no settings."""
        self._run((resources.files(__package__) / "adapt_page.js").read_text("utf-8"))

    def set_title(self, title: str) -> None:
        self._run(f"document.title = {json.dumps(title)};")

    def _run(self, script: str) -> None:
        self._websock_server.queue_message(RunJavascriptMessage(script))

    def request_share_url(self, verbose: bool = True) -> None:
        """Do nothing, or viser would let any connected page publish the viewer through a relay."""

    def stop(self) -> None:
        with _quiet():
            super().stop()


def _free_port(host: str, port: int | None) -> int:
    """Check the port first, since viser would silently try others, and then hang."""
    if not isinstance(host, str) or not host.strip():
        raise ArgumentError(f"host must be an address such as {LOOPBACK!r}, not {host!r}")
    wanted = _USUAL_PORT if port is None else checks.whole("port", port, 0, 65535)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, wanted), family=family).close()
    except (OSError, TypeError) as error:
        if port is None:
            return _free_port(host, 0)
        raise ArgumentError(f"cannot listen on {host!r}, port {port}: {error}") from None
    return wanted


@contextmanager
def _quiet() -> Iterator[None]:
    console = rich.get_console()
    was_quiet, console.quiet = console.quiet, True
    try:
        yield
    finally:
        console.quiet = was_quiet

"""`Viewer`: a server, and the thread that plays a source to the pages that are open."""

import contextlib
import logging
import threading
import time
from typing import Self

from surefoot.errors import SurefootError
from surefoot.view.panel import Panel
from surefoot.view.player import Player
from surefoot.view.scene import Scene
from surefoot.view.server import Server

_DRAWING_TIME = 1 / 50  # s


class Viewer:
    """A running viewer, which `show` makes. It serves until `close`, or the end of a `with` block.

    Args:
        player: What to play, and which frame is on show.
        shapes: Which to begin with: "visual" or "collision".
        host: The address to listen on.
        port: None takes 8080, or any free port if that is taken.

    Attributes:
        url: The address to open in a browser.
    """

    def __init__(self, player: Player, shapes: str, host: str, port: int | None) -> None:
        self._player, self._server = player, Server(host, port)
        self.url = self._server.url
        try:
            self._scene = Scene(self._server, player.source.model, player.frame, shapes)
            self._panel = Panel(self._server.gui, player, self._scene)
            self._draw()
        except BaseException:
            self._server.stop()
            raise
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Viewer({self.url!r})"

    def wait(self) -> None:
        """Block until Ctrl+C or `close`, and then close the viewer."""
        with self, contextlib.suppress(KeyboardInterrupt):
            while not self._closed.wait(0.5):  # on Windows an endless wait ignores Ctrl+C
                pass

    def close(self) -> None:
        """Stop serving, and free the port. A second call does nothing."""
        if not self._closed.is_set():
            self._closed.set()
            self._thread.join()
            self._server.stop()

    def _serve(self) -> None:
        before = time.monotonic()
        while not self._closed.wait(max(0.001, before + _DRAWING_TIME - time.monotonic())):
            now = time.monotonic()
            try:
                self._play(now - before)
            except Exception as error:  # show it on the page, and keep serving
                if not isinstance(error, SurefootError):
                    logging.getLogger(__name__).exception("the viewer could not go on")
                self._player.is_playing = False
                self._panel.refresh(str(error) or repr(error))
            before = now

    def _play(self, seconds: float) -> None:
        # Time stands still while nobody watches.
        has_changed = self._player.is_playing and bool(self._server.get_clients())
        if has_changed:
            self._player.pass_time(seconds)
        for _ in range(self._panel.requests.qsize()):
            self._panel.requests.get()()
            has_changed = True
        if has_changed:
            self._draw()

    def _draw(self) -> None:
        with self._server.atomic():
            self._scene.draw(self._player.frame)
            self._panel.refresh("")

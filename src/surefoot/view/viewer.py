"""`Viewer`: a server, and the thread that plays a source to the pages that are open."""

import contextlib
import logging
import threading
import time
from typing import Self

from surefoot.compiler.cpu.linking import compiling
from surefoot.errors import SurefootError
from surefoot.view.notice import title_of
from surefoot.view.panel import Panel
from surefoot.view.player import Player
from surefoot.view.pointer import Pointer
from surefoot.view.requests import Requests
from surefoot.view.scene import Display, Scene
from surefoot.view.server import Server
from surefoot.view.source import Source

_DRAWING_TIME = 1 / 50  # s
_PANEL_TIME = 1 / 8  # s between refreshes in play, since a page takes long over its controls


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
        self._server = Server(host, port)
        self.url, self._requests, self._display = self._server.url, Requests(), Display(shapes)
        self._refreshed = 0.0  # when the panel last was, by `time.monotonic`
        self._building = threading.Lock()  # held while a reload replaces the panel
        try:
            self._server.adapt_page()
            self._build(player)
        except BaseException:
            self._server.stop()
            raise
        self._closed = threading.Event()
        loops = self._serve, self._watch_compiler
        self._threads = [threading.Thread(target=loop, daemon=True) for loop in loops]
        for thread in self._threads:
            thread.start()

    @property
    def is_running(self) -> bool:
        """Whether it has not been closed."""
        return not self._closed.is_set()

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
            for thread in self._threads:
                thread.join()
            self._server.stop()

    def _build(self, player: Player) -> None:
        server, self._player = self._server, player
        server.set_title(title_of(player.source.model.name))
        self._scene = Scene(server, player.source.model, player.frame, self._display)
        self._pointer = Pointer(server, player, self._scene, self._requests)
        self._panel = Panel(server.gui, player, self._display, self._requests, self._show)
        self._start: tuple[int, int] | None = None  # the restart and the episode on show
        self._draw(is_asked=True)

    def _show(self, source: Source) -> None:
        """If the new source cannot begin, the old one stays."""
        player = Player(source, min(self._player.world, source.worlds - 1))
        player.speed, plotted = self._player.speed, self._panel.plots.chosen
        with self._building:
            self._server.scene.reset()
            self._server.gui.reset()
            self._server.scene.configure_default_lights()
            self._server.scene.configure_environment_map()
            self._build(player)
        for label in plotted:
            self._panel.plots.add(label)

    def _watch_compiler(self) -> None:
        """The thread that is compiling cannot say so, and may be the user's own."""
        while not self._closed.wait(_PANEL_TIME):
            if is_idle := compiling.acquire(blocking=False):
                compiling.release()
            with self._building:
                self._panel.say_compiling(not is_idle)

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
                self._panel.say_error(str(error) or repr(error))
                with contextlib.suppress(SurefootError):  # a plot may be what failed
                    self._panel.refresh(self._pointer.selected)
            before = now

    @property
    def _is_watched(self) -> bool:
        return bool(self._server.get_clients())

    def _advance(self, seconds: float) -> bool:
        """Whether time has passed. It stands still while nobody watches."""
        if is_passing := self._player.is_playing and self._is_watched:
            self._player.pass_time(seconds)
        return is_passing

    def _play(self, seconds: float) -> None:
        has_advanced, asked = self._advance(seconds), self._requests.qsize()
        for _ in range(asked):
            self._requests.get()()
        if has_advanced or asked:
            self._draw(is_asked=asked > 0)

    def _announce_episode(self) -> None:
        """Over the scene, since the panel may be folded or scrolled away."""
        for client in self._server.get_clients().values():
            client.add_notification("New episode", self._player.frame.note, auto_close_seconds=6)

    def _draw(self, is_asked: bool) -> None:
        player, now = self._player, time.monotonic()
        with self._server.atomic():
            if self._start != (start := (player.beginnings, player.frame.episode)):
                if self._start == (player.beginnings, player.frame.episode - 1):
                    self._announce_episode()
                self._start = start
                self._scene.centre_on(player.frame)
                self._pointer.place_handles()
            self._pointer.refresh()
            self._scene.draw(player.frame)
        if is_asked or not player.is_playing or now > self._refreshed + _PANEL_TIME:
            self._refreshed = now
            self._panel.say_error("")
            self._panel.refresh(self._pointer.selected)

"""`Page`: one HTML document that plays a world, with no server and no network."""

import html
import math
from dataclasses import dataclass, field

from surefoot.files import PathLike, with_suffix, write_file
from surefoot.view.notice import notice, title_of
from surefoot.view.player import Player
from surefoot.view.scene import Display, Scene
from surefoot.view.server import Server

MAX_FRAMES = 3000  # beyond which a page holds only every second one, or every third


@dataclass(frozen=True)
class Page:
    """A page that plays a path offline. A notebook shows it when it is a cell's last value.

    Attributes:
        html: The whole document, with its scripts and meshes.
    """

    html: str = field(repr=False)

    def save(self, path: PathLike) -> None:
        """Write the page to a file.

        Args:
            path: A name that ends in .html. A file that is there is replaced only if it is empty or
                a page that Surefoot wrote.
        """
        write_file(with_suffix("the page's file", path, ".html"), "page", self.html.encode())

    def _repr_html_(self) -> str:
        size = 'width="100%" height="480" style="border: none"'
        return f'<div><iframe {size} srcdoc="{html.escape(self.html)}"></iframe></div>'


def record_page(player: Player, shapes: str, seconds: float | None = None) -> Page:
    """Record the player's world. `seconds` is how long to simulate a live source."""
    source, frames = player.source, player.record(seconds)
    stride = math.ceil(len(frames) / MAX_FRAMES)
    server = Server(port=0)  # viser records only what a server sends
    try:
        scene = Scene(server, source.model, frames[0], Display(shapes))
        recorder = server.get_scene_serializer()
        for frame in frames[(len(frames) - 1) % stride :: stride]:  # always keep the last
            scene.draw(frame)
            recorder.insert_sleep(stride * source.period)
        document = recorder.as_html()
    finally:
        server.stop()
    caption = source.model.name + f", world {player.world}" * (source.worlds > 1)
    caption += f", one frame in {stride}" * (stride > 1)
    notices = notice(caption) + notice(frames[-1].flag, is_alarm=True)
    # `check_destination` recognises our pages by this overlay.
    overlay = f'<div style="position: fixed; top: 0; left: 0; z-index: 9">{notices}</div>'
    title = f"<title>{html.escape(title_of(source.model.name))}</title>"
    document = document.replace("<title>Viser</title>", title, 1)
    start, end, rest = document.rpartition("</body>")
    return Page(start + overlay + end + rest)

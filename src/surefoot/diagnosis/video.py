"""Write pictures as a GIF or an MP4."""

import io
import itertools
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from surefoot import checks
from surefoot.errors import ArgumentError, FileError, needs_extra
from surefoot.files import VIDEO_STAMP, PathLike, as_path, check_destination, write_file
from surefoot.model.model import Model

Picture = NDArray[np.uint8]
_DEFAULT_FPS = 25.0
_MIN_FPS, _MAX_FPS = 0.01, 1000
_MAX_GIF_FPS = 50  # browsers hold a picture of 0.01 s for 0.1 s


def video_path(path: PathLike) -> Path:
    """Check a video's destination early, so that a mistake wastes no simulation."""
    file = as_path("video", path)
    if file.suffix.lower() not in (".gif", ".mp4"):
        raise ArgumentError(f"a video's name must end in .gif or .mp4, not {file.name!r}")
    if file.is_dir() or not file.parent.is_dir():
        raise FileError(f"a video must be a file in a folder that exists, not {file}")
    if file.suffix.lower() == ".mp4":
        with needs_extra("an MP4", "video"):
            import imageio_ffmpeg  # noqa: F401
    return check_destination(file, "video")


def filming_camera(model: Model, video: PathLike | None, camera: str | None) -> str | None:
    """Check the name of a video's camera early too."""
    if camera is not None and video is None:
        raise ArgumentError("a camera has no effect without a video")
    return None if camera is None else checks.one_of("camera", camera, model.camera_names)


def stride(period: float) -> int:
    """How many states, `period` s apart, to advance for each picture."""
    return max(1, round(1 / (_DEFAULT_FPS * period)))


def save_video(path: PathLike, pictures: Iterable[Picture], fps: float = _DEFAULT_FPS) -> None:
    """Write pictures as a GIF, or as an MP4, which needs the extra `video`.

    Args:
        path: A name that ends in .gif or .mp4, in a folder that exists. A file that is there is
            replaced only if it is empty or a video that Surefoot wrote.
        pictures: One or more RGB arrays of uint8, all of one shape (height, width, 3), as
            `Simulator.render` gives them. An MP4 needs an even height and width.
        fps: Pictures per second, from 0.01 up to 50 for a GIF and 1000 for an MP4.
    """
    file, fps = video_path(path), checks.number("fps", fps)
    encode, most = (_gif, _MAX_GIF_FPS) if file.suffix.lower() == ".gif" else (_mp4, _MAX_FPS)
    if not _MIN_FPS <= fps <= most:
        raise ArgumentError(f"fps must be from {_MIN_FPS} to {most} for {file.name}, not {fps}")
    if not isinstance(pictures, Iterable):
        raise ArgumentError(f"pictures must be a sequence, not {type(pictures).__name__}")
    checked = _checked_pictures(pictures)
    if (first := next(checked, None)) is None:
        raise ArgumentError("a video needs at least one picture")
    write_file(file, "video", encode(itertools.chain([first], checked), first.shape[:2], fps))


def _checked_pictures(pictures: Iterable[Picture]) -> Iterator[Picture]:
    first = None
    for number, each in enumerate(pictures):
        picture = checks.numbers(name := f"picture {number}", each)
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
            found = f"{picture.dtype} of shape {picture.shape}"
            raise ArgumentError(f"{name} must be uint8 of shape (height, width, 3), not {found}")
        if picture.shape != (first := first or picture.shape):
            raise ArgumentError(f"{name} has shape {picture.shape}, but the first had {first}")
        yield np.ascontiguousarray(picture, np.uint8)


def _gif(pictures: Iterator[Picture], size: tuple[int, ...], fps: float) -> bytes:
    from PIL import Image

    images, content = [Image.fromarray(each).quantize(128) for each in pictures], io.BytesIO()
    # A GIF counts in hundredths of a second, so rounding each picture's end keeps the pace.
    durations = 10 * np.diff(np.rint(100 / fps * np.arange(len(images) + 1)))
    options = {"duration": durations.tolist(), "loop": 0, "comment": VIDEO_STAMP}
    images[0].save(content, "GIF", save_all=True, append_images=images[1:], **options)
    return content.getvalue()


def _mp4(pictures: Iterator[Picture], size: tuple[int, ...], fps: float) -> bytes:
    import imageio_ffmpeg

    if size[0] % 2 or size[1] % 2:
        raise ArgumentError(f"an MP4 needs an even height and width, not {size}")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "video.mp4")
        signed = ["-metadata", f"comment={VIDEO_STAMP}"]
        writer = imageio_ffmpeg.write_frames(
            str(file), size[::-1], fps=fps, macro_block_size=2, output_params=signed
        )
        try:
            writer.send(None)
            for picture in pictures:
                writer.send(picture)
        finally:
            writer.close()
        return file.read_bytes()

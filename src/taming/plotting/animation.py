"""Animations: a GIF with nothing else installed, or an MP4 with the extra `video`."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from taming.errors import InputError, import_extra


def save_animation(
    figure: Figure, draw: Callable[[int], object], frames: int, path: Path, fps: float = 25
) -> None:
    """Write a .gif or .mp4 file. Call it inside `style.figure(None, ...)`.

    Args:
        figure: The picture. Its limits and layout stay as they are in the first frame.
        draw: Moves the artists to the frame of that number. If it returns a list of all those that
            it moves, only they are drawn again, which is many times faster.
        frames: How many.
        path: The file.
        fps: Frames a second. A GIF counts in hundredths of a second, so 20, 25 and 50 are exact.
    """
    writers = {".gif": _write_gif, ".mp4": _write_mp4}
    if path.suffix.lower() not in writers:
        raise InputError(f"{path}: an animation is a .gif or an .mp4 file.")
    if frames < 1:
        raise InputError(f"{path}: an animation needs at least one frame.")
    writers[path.suffix.lower()](_pictures(figure, draw, frames), path, fps)


def _pictures(figure: Figure, draw: Callable[[int], object], frames: int) -> Iterator[Image.Image]:
    canvas, moving = FigureCanvasAgg(figure), draw(0)
    artists = moving if isinstance(moving, list | tuple) else []
    for artist in artists:
        artist.set_animated(True)
    canvas.draw()  # type: ignore[no-untyped-call]
    figure.set_layout_engine("none")
    background = canvas.copy_from_bbox(figure.bbox)  # type: ignore[no-untyped-call]
    for frame in range(frames):
        draw(frame)
        canvas.restore_region(background)  # type: ignore[no-untyped-call]
        for artist in artists or [figure]:
            figure.draw_artist(artist)
        yield Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")  # type: ignore[no-untyped-call]


def _write_gif(pictures: Iterator[Image.Image], path: Path, fps: float) -> None:
    reduced = (picture.quantize(method=Image.Quantize.FASTOCTREE) for picture in pictures)
    pause = 10 * max(2, round(100 / fps))
    next(reduced).save(path, save_all=True, append_images=reduced, duration=pause, loop=0)


def _write_mp4(pictures: Iterator[Image.Image], path: Path, fps: float) -> None:
    ffmpeg, first = import_extra("imageio_ffmpeg", "video"), next(pictures)
    even = (0, 0, first.width // 2 * 2, first.height // 2 * 2)  # H.264 needs even sides.
    writer = ffmpeg.write_frames(str(path.resolve()), even[2:], fps=fps, macro_block_size=2)
    try:
        writer.send(None)
        writer.send(first.crop(even).tobytes())
        for picture in pictures:
            writer.send(picture.crop(even).tobytes())
    finally:
        writer.close()

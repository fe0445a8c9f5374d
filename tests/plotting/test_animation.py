import sys

import imageio_ffmpeg
import matplotlib as mpl
import numpy as np
import pytest
from PIL import Image

from taming.errors import InputError, MissingExtraError
from taming.plotting.animation import save_animation
from taming.plotting.style import figure, literal


def moving_dot(path, blit=True):
    with figure(None, size=(2.01, 1.01)) as (fig, ax):
        (dot,) = ax.plot([0], [0], "o", color="red")
        ax.set(xlim=(-1, 5), ylim=(-1, 1))

        def draw(frame):
            dot.set_xdata([frame])
            return [dot] if blit else None

        save_animation(fig, draw, 5, path, fps=20)


@pytest.mark.parametrize("blit", [True, False])
def test_a_gif_shows_one_dot_that_moves(tmp_path, blit):
    moving_dot(tmp_path / "dot.gif", blit)

    with Image.open(tmp_path / "dot.gif") as gif:
        assert (gif.n_frames, gif.info["duration"]) == (5, 50)
        columns = []
        for frame in range(5):
            gif.seek(frame)
            pixels = np.asarray(gif.convert("RGB")).astype(int)
            columns.append(np.nonzero(pixels[..., 0] - pixels[..., 1] > 150)[1])
    assert all(np.ptp(x) < 12 for x in columns)
    assert (np.diff([x.mean() for x in columns]) > 15).all()


def test_an_mp4_has_every_frame(tmp_path):
    moving_dot(tmp_path / "dot.mp4")

    assert imageio_ffmpeg.count_frames_and_secs(str(tmp_path / "dot.mp4"))[0] == 5


def test_an_mp4_without_its_extra_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)

    with pytest.raises(MissingExtraError, match=r"\[video\]"):
        moving_dot(tmp_path / "dot.mp4")


def test_another_format_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.gif or an \.mp4"):
        moving_dot(tmp_path / "dot.avi")


def test_a_figure_neither_follows_nor_changes_the_users_settings(tmp_path):
    with mpl.rc_context({"text.usetex": True, "font.size": 30}):
        with figure(tmp_path / "a.png", size=(2, 1)) as (_, ax):
            ax.set_title(literal(r"$\nonsense$"))

        assert mpl.rcParams["font.size"] == 30
    with Image.open(tmp_path / "a.png") as picture:
        assert picture.size == (400, 200)

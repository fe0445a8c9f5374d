"""The manual's picture of the trot: one cycle from the side, the footfalls, and the speeds."""

import numpy as np

from taming.control.report.replay import nearest_rows, replay
from taming.control.report.travel import base_speeds
from taming.plotting.stage_picture import StagePicture
from taming.plotting.style import COLORS, GREY, INK, figure

TIMES, CYCLE = (2.0, 2.1, 2.2, 2.3), 0.4


def draw(path, run, unplanned):
    layout = [[0, 1, 2, 3], ["feet"] * 4, ["forward"] * 4, ["turn"] * 4]
    with figure(None, size=(8.6, 6.2)) as (fig, unused):
        unused.remove()
        axes = fig.subplot_mosaic(layout, height_ratios=(1.8, 0.8, 1.2, 1.2))
        stage, (motion,), _ = replay([run], [nearest_rows(run, np.array(TIMES))], 15_000)
        for frame, t in enumerate(TIMES):
            StagePicture(axes[frame], stage, motion, []).draw(frame)
            axes[frame].images[0].set_zorder(3)
            axes[frame].set(xlim=(-0.85, 0.85), ylim=(-0.8, 0.6))
            axes[frame].set_title(f"t = {t:g} s")
        for row, force in enumerate(run.contact_forces.values()):
            down = force[:, 2] > 1
            axes["feet"].fill_between(run.t, row - 0.35, row + 0.35, down, color=COLORS[0], lw=0)
        axes["feet"].set(yticks=range(4), yticklabels=run.touching, ylim=(3.5, -0.5), xlim=(0, 11))
        axes["feet"].set_title("Feet on the ground", loc="left")
        for each, color, label in ((run, COLORS[0], "planned"), (unplanned, GREY, "planning off")):
            forward, _, turn = base_speeds(each.t, each.q, CYCLE)
            edges = np.linspace(0, each.t[-1], len(turn) + 1)
            axes["forward"].stairs(forward, edges, baseline=None, color=color, lw=1.3, label=label)
            axes["turn"].stairs(np.degrees(turn), edges, baseline=None, color=color, lw=1.3)
        command = {"baseline": None, "color": INK, "ls": "--", "lw": 0.8}
        axes["forward"].stairs([0.6], [0, 11], label="command", **command)
        axes["turn"].stairs([0, 30, 0], [0, 6, 9, 11], **command)
        axes["forward"].set(ylabel="forward [m/s]", xlim=(0, 11))
        axes["turn"].set(ylabel="turn [°/s]", xlabel="t [s]", xlim=(0, 11))
        for name in ("feet", "forward", "turn"):
            shove = axes[name].axvline(run.pushes[0].start, color=COLORS[1], lw=1)
        shove.set_label("shove")
        fig.legend(loc="outside lower center", ncols=4)
        fig.savefig(path, dpi=110)

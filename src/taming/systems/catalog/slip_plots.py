"""One run of the spring-mass model: a still picture, and an animation."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from taming.plotting.animation import save_animation
from taming.plotting.panels import groups, heading, padded, say, where
from taming.plotting.style import COLORS, GREY, INK, STABLE, UNSTABLE, figure
from taming.support.tables import Columns, Tables

_STEPS_DRAWN = 4  # More would make the runner too small to see.
_FPS, _FRAMES_A_STEP, _MOST_FRAMES = 25, 24, 300
_FORCE = COLORS[2]


def draw_run(path: Path, data: Tables, title: str, length: float, weight: float) -> None:
    """Draw the first steps, the ground force and the return map. `length` is the leg's."""
    with figure(path, 2, 2, size=(7.4, 5.2), height_ratios=[1, 1.5]) as (fig, axes):
        track, _, cobweb = _panels(fig, axes, data, title, weight)
        cobweb.plot(*_cobweb(data["apexes"]["apex_height"]), color=_FORCE, lw=0.9)
        samples = where(data["samples"], data["samples"]["step"] < _STEPS_DRAWN)
        plot_motion(track, samples, length, data["runs"]["reason"][0])


def plot_motion(track: Axes, samples: Columns, length: float, reason: str) -> Axes:
    """Draw the path of the mass, with the leg at the start, the middle and the end of a stance."""
    track.set(ylabel="height $y$ [m]", aspect="equal")
    if not len(samples["t"]):
        say(track, f"no step: {reason}")
        return track
    track.plot(samples["x"], samples["y"], color=GREY, lw=0.9)
    for stance in groups(where(samples, samples["stance"]), "step"):
        track.plot(stance["x"], stance["y"], color=STABLE, lw=1.8)
        for i in 0, np.argmax(np.hypot(stance["force_x"], stance["force_y"])), -1:
            mass, foot = ([stance[k + "x"][i], stance[k + "y"][i]] for k in ("", "foot_"))
            track.plot(*_spring(mass, foot, length), color=INK, lw=0.6)
            track.plot(*mass, "o", color=STABLE, ms=6, markeredgecolor="white", mew=0.6)
    track.set(xlabel="distance $x$ [m]", ylim=(0, 1.15 * samples["y"].max()))
    return track


def animate_run(path: Path, data: Tables, title: str, length: float, weight: float) -> None:
    """The camera follows the mass, and the arrow is the ground's push."""
    samples, heights = data["samples"], data["apexes"]["apex_height"]
    frames = min(_FRAMES_A_STEP * (samples["step"][-1] + 1), _MOST_FRAMES)
    times, top = np.linspace(0, samples["t"][-1], frames), 1.15 * samples["y"].max()
    names = "x", "y", "foot_x", "foot_y", "force_x", "force_y"
    x, y, foot_x, foot_y, *forces = (np.interp(times, samples["t"], samples[k]) for k in names)
    pushes = 0.8 * length * np.array(forces) / np.hypot(*forces).max(initial=weight)
    with figure(None, 2, 2, size=(7.4, 5.6), height_ratios=[1, 1.3]) as (fig, axes):
        track, force, cobweb = _panels(fig, axes, data, title, weight)
        track.set(xlim=(-2.6 * top, 1.4 * top), ylim=(0, top), xticks=[])
        (ground,) = track.plot([], [], marker=2, ls="", color=INK, ms=5)
        (trail,), (leg,) = track.plot([], [], color=GREY, lw=0.9), track.plot([], [], color=INK)
        (mass,) = track.plot([], [], "o", color=STABLE, ms=16)
        arrow = track.arrow(0, 0, 0, 0, width=0.015 * length, color=_FORCE, lw=0)
        (web,), cursor = cobweb.plot([], [], color=_FORCE, lw=0.9), force.axvline(0, color=GREY)
        marks = length * np.arange(-40, 40)

        def draw(i: int) -> list[Any]:
            now = np.searchsorted(samples["t"], times[i], "right")
            ground.set_data(marks - x[i] % length, 0 * marks)
            trail.set_data(samples["x"][:now] - x[i], samples["y"][:now])
            leg.set_data(*_spring([0, y[i]], [foot_x[i] - x[i], foot_y[i]], length))
            mass.set_data([0], [y[i]])
            arrow.set_data(x=foot_x[i] - x[i], y=0, dx=pushes[0, i], dy=pushes[1, i])
            arrow.set_visible(pushes[1, i] > 0)
            cursor.set_xdata([times[i]] * 2)
            web.set_data(*_cobweb(heights[: samples["step"][now - 1] + 2]))
            return [ground, trail, leg, arrow, mass, cursor, web]

        save_animation(fig, draw, int(frames), path, _FPS)


def _panels(fig: Figure, axes: Any, data: Tables, title: str, weight: float) -> list[Axes]:
    track = fig.add_subplot(axes[0, 0].get_gridspec()[0, :], aspect="equal")
    for ax in axes[0]:
        ax.remove()
    track.set_ylabel("height $y$ [m]")
    _force(axes[1, 0], data["samples"], weight)
    _return_map(axes[1, 1], data)
    reason, steps = data["runs"]["reason"][0], data["runs"]["steps_survived"][0]
    ending = "" if reason == "completed" else f" (step {steps + 1} fails: {reason})"
    for i, text in enumerate([f"The runner{ending}", "Ground force", "Return map"]):
        heading([track, *axes[1]][i], i, text)
    fig.suptitle(title)
    return [track, *axes[1]]


def _force(ax: Axes, samples: Columns, weight: float) -> None:
    ax.plot(samples["t"], samples["force_y"] / weight, color=INK, lw=1, label="vertical")
    ax.plot(samples["t"], samples["force_x"] / weight, color=COLORS[4], lw=1, label="horizontal")
    low, high = ax.get_ylim()
    ax.set(xlabel="time $t$ [s]", ylabel="force / weight", ylim=(low, high + 0.15 * (high - low)))
    ax.legend(loc="upper right", ncols=2, borderaxespad=0)


def _return_map(ax: Axes, data: Tables) -> None:
    curve, gaits = data["return_map"], data["gaits"]
    ax.plot(curve["apex_height"], curve["next_apex_height"], color=INK, lw=1.1)
    if np.isnan(curve["next_apex_height"]).all():
        say(ax, "every step fails")
    visited = np.append(data["apexes"]["apex_height"], curve["apex_height"][0])
    limits = padded(np.append(visited, gaits["apex_height"][:2]), 0.12)
    ax.plot(limits, limits, color=GREY, lw=0.7, ls=":")
    for stable, color, face in [(True, STABLE, STABLE), (False, UNSTABLE, "white")]:
        if len(y := gaits["apex_height"][gaits["stable"] == stable]):
            label = "stable gait" if stable else "unstable gait"
            ax.plot(y, y, "o", color=color, markerfacecolor=face, ms=5, zorder=4, label=label)
            ax.legend(loc="upper left", handletextpad=0.1)
    ax.set(xlabel="apex height $y_i$ [m]", ylabel="next apex $y_{i+1}$ [m]")
    ax.set(xlim=limits, ylim=limits)


def _cobweb(heights: Any) -> tuple[Any, Any]:
    corners = np.repeat(heights, 2)
    return corners[:-1], corners[1:]


def _spring(mass: Any, foot: Any, length: float) -> Any:
    """Return the x and the y of a leg with a zigzag in its middle."""
    along = np.subtract(mass, foot)
    across = 0.05 * length * np.array([-along[1], along[0]]) / (np.hypot(*along) or 1)
    shares, sides = [0, 0.25, *np.linspace(0.275, 0.725, 10), 0.75, 1], [0, 0, *[1, -1] * 5, 0, 0]
    return np.reshape(foot, (2, 1)) + np.outer(along, shares) + np.outer(across, sides)

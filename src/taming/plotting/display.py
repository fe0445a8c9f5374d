"""What every result that plots itself shares. Importing this module does not import matplotlib."""

from io import BytesIO
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Plottable(Protocol):
    """A result that can draw itself."""

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the result into `ax`, or into a new figure, and return the axes."""
        ...


def axes_or_new(ax: "Axes | None") -> "Axes":
    """Return `ax`, or for None the axes of a new figure that `pyplot.show` will display."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def as_png(result: Plottable) -> bytes:
    """Return the result's own plot as a PNG image, for `_repr_png_`. No display is needed."""
    from taming.plotting.style import figure

    image = BytesIO()
    with figure(None) as (canvas, ax):
        result.plot(ax)
        canvas.savefig(image, format="png", dpi=100)
    return image.getvalue()

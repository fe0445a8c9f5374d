"""A control run, and the ways to look at it."""

from typing import TYPE_CHECKING

from taming.control.loop.record import RunRecord
from taming.errors import InputError
from taming.support.files import PathLike, output_path

if TYPE_CHECKING:
    from taming.control.report.verdict import Verdict
    from taming.support.outcome import TextTable


class Run(RunRecord):
    """The samples `t`, `q`, `qd`, `tau`, `measured` and `goal`, with `figures` and `notes`."""

    def report(self, path: PathLike, *others: RunRecord) -> None:
        """Write one HTML file, with a replay and charts. Other runs of the robot are laid over."""
        from taming.control.report.page import write_report

        write_report(output_path(path, ".html", ".htm"), *self._contents(others))

    def show(self, *others: RunRecord) -> None:
        """Show the report in a notebook, or outside one in the browser."""
        from taming.control.report.page import report_page
        from taming.plotting.pages import show

        show(report_page(*self._contents(others)), height=760)

    def plot(self, path: PathLike, *others: RunRecord) -> None:
        """Draw position, error and torque into a .png, .pdf or .svg file."""
        from taming.control.report.picture import write_picture

        write_picture(
            output_path(path, ".png", ".pdf", ".svg"), self._with(others), self.robot.name
        )

    def animate(self, path: PathLike, *others: RunRecord) -> None:
        """Write a .gif file, or with the extra `video` an .mp4."""
        from taming.control.report.movie import write_movie

        write_movie(output_path(path, ".gif", ".mp4"), self._with(others), self.robot.name)

    def _contents(
        self, others: tuple[RunRecord, ...]
    ) -> "tuple[list[RunRecord], str, list[Verdict], list[TextTable]]":
        """Return a report's runs, title, verdicts and tables."""
        from taming.control.report.tables import overview
        from taming.control.report.verdict import Expect, judge

        runs = self._with(others)
        return runs, self.robot.name, [judge(run, Expect()) for run in runs], overview(runs)

    def _with(self, others: tuple[RunRecord, ...]) -> list[RunRecord]:
        for other in others:
            if (
                not isinstance(other, RunRecord)
                or other.robot.joint_names != self.robot.joint_names
            ):
                raise InputError(f"{other!r:.100} is no run of the same joints as {self!r}.")
        return [self, *others]

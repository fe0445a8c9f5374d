"""`taming doctor` and `taming restore`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from taming.cli.options import AddressOption, JsonOption
from taming.cli.output import print_json

if TYPE_CHECKING:
    from taming.app.doctor import Diagnosis


def doctor(
    simulator: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Check only this simulator. The flag may be repeated."),
    ] = None,
    address: AddressOption = None,
    json: JsonOption = False,
) -> None:
    """Check that each simulator moves a robot as its model says."""
    from taming.app.doctor import diagnose

    found = []
    for diagnosis in diagnose(simulator or (), address):
        found.append(diagnosis)
        if not json:
            _print(diagnosis)
    status = max(diagnosis.exit_status for diagnosis in found)
    if json:
        print_json({"passed": not status, "simulators": [_plain(each) for each in found]})
    raise typer.Exit(status)


def restore(address: AddressOption = None) -> None:
    """Put CoppeliaSim's scene back as it was, after a run that was killed."""
    from taming.app.doctor import restore_scene

    print(restore_scene(address))


def _print(diagnosis: Diagnosis) -> None:
    print(f"{diagnosis.simulator}, with {diagnosis.robot}: {diagnosis.status}")
    if diagnosis.note:
        print(f"  {diagnosis.note}")
    for each in diagnosis.findings:
        figures = f"off by {each.error:.1e} {each.unit} (limit {each.limit:.2g})"
        print(f"  {'ok' if each.passed else 'FAILED':<7}{each.check:<23}{figures}", flush=True)


def _plain(diagnosis: Diagnosis) -> dict[str, Any]:
    fields = {key: getattr(diagnosis, key) for key in ("simulator", "robot", "status", "note")}
    return fields | {"checks": [f._asdict() | {"passed": f.passed} for f in diagnosis.findings]}

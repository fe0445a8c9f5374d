"""Pins what users may rely on.

`python -m tests.compatibility.test_public_interface` adds what is new.
"""

import inspect
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import typer
from pydantic import BaseModel

import taming
from taming.app.scenes.control import ControlScene
from taming.app.scenes.identification import IdentificationScene
from taming.cli.main import app
from taming.model.dh_table import DHTable
from taming.studies.kinds.registry import study_kinds
from tests.compatibility.results import returned

PINNED = Path(__file__).parents[1] / "public_interface.txt"
UNLISTED = re.compile(re.search(r'"!(.*)"', (PINNED.parents[1] / "mkdocs.yml").read_text())[1])
INTERNAL = {"of", "through", "peaks", "holds", "angle_indices", "bars", "embedding", "evaluate"}
INTERNAL |= {"from_json", "sample", "window"}


def arguments(name, function):
    """Positional arguments are pinned with their places, and the others by name alone."""
    yield name
    for i, p in enumerate(inspect.signature(function).parameters.values()):
        if p.kind is p.KEYWORD_ONLY:
            yield f"{name}({p.name}=)"
        elif p.name != "self" and p.kind is not p.VAR_KEYWORD:
            yield f"{name}({i}: {p.name})"


def python_names():
    for name in taming.__all__:
        thing = getattr(taming, name)
        if inspect.ismodule(thing):
            yield from (f"{name}.{function}" for function in thing.__all__)
            continue
        if not inspect.isclass(thing):
            yield from arguments(name, thing)
            continue
        yield name
        ours = [cls for cls in thing.__mro__ if cls.__module__.startswith("taming")]
        for key in {key for cls in ours for key in (*vars(cls), *inspect.get_annotations(cls))}:
            member = getattr(thing, key, None)
            if key == "__init__" and getattr(member, "__module__", "") != "typing":
                yield from arguments(name, member)
            elif not UNLISTED.match(key):
                plain = inspect.isfunction(member) or inspect.ismethod(member)
                yield from arguments(f"{name}.{key}", member) if plain else [f"{name}.{key}"]


def result_fields():
    """What is returned is pinned by the call that returns it, since its class is private."""
    for call, result in returned().items():
        inherited = {*dir(list), *dir(tuple)} if isinstance(result, list | tuple) else set()
        own = (key for key in dir(result) if key not in inherited and not UNLISTED.match(key))
        yield from (f"{call}.{key}" for key in own if key not in INTERNAL)


def flags():
    for name, command in typer.main.get_command(app).commands.items():
        yield f"taming {name}"
        yield from (f"taming {name} {flag}" for p in command.params for flag in p.opts)


def keys(prefix, annotation):
    for argument in get_args(annotation):
        yield from (
            [f"{prefix} = {argument}"] if isinstance(argument, str) else keys(prefix, argument)
        )
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        annotation.model_rebuild()
        for name, field in annotation.model_fields.items():
            yield (key := f"{prefix}.{field.alias or name}")
            if not any(other is taming.Robot for other in get_args(field.annotation)):
                yield from keys(key, field.annotation)


def file_keys():
    models = {"dh": DHTable, "control": ControlScene, "identification": IdentificationScene}
    models |= {kind: x for kind, x in study_kinds().items() if x.__module__.startswith("taming.")}
    return (key for kind, model in models.items() for key in keys(f"[{kind}]", model))


def interface():
    return {*python_names(), *result_fields(), *flags(), *file_keys()}


def test_the_public_interface_is_the_pinned_one():
    pinned, now = set(PINNED.read_text().splitlines()), interface()
    assert not pinned - now, "users rely on these, and they are gone"
    assert not now - pinned, "these are new, and will be kept for good: pin them if that is meant"


def test_the_way_to_help_and_to_a_first_torque_imports_nothing_heavy():
    script = """if True:
        import sys, taming.cli.main
        assert not {"numpy", "pydantic", "rich"} & sys.modules.keys()
        taming.WorkflowFacade(taming.load("ur5")).compile().gravity([0] * 6)
        assert not {"sympy", "scipy", "matplotlib", "flint"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", script], check=True)


if __name__ == "__main__":
    kept = set(PINNED.read_text().splitlines()) if PINNED.exists() else set()
    PINNED.write_text("".join(f"{line}\n" for line in sorted(kept | interface())))

"""Equations, native kernels, control and studies from one description of a mechanism.

`__init__.pyi` lists the public names. Each is imported on first use.
"""

import gc
import importlib
from typing import Any

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("taming")
    collecting = gc.isenabled()
    gc.disable()  # Collections free nothing during an import, and take a tenth of its time.
    try:
        return _load(name)
    finally:
        if collecting:
            gc.enable()

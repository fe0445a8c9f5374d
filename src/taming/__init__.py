"""Equations, native kernels, control and studies from one description of a mechanism.

The names here are the public interface. Each is imported on first use.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from taming.app.robots import load as load
    from taming.app.workflow import WorkflowFacade as WorkflowFacade
    from taming.dynamics.compiled import Dynamics as Dynamics
    from taming.dynamics.equations import Equations as Equations
    from taming.dynamics.lagrangian import Lagrangian as Lagrangian
    from taming.dynamics.newton_euler import NewtonEuler as NewtonEuler
    from taming.dynamics.strategy import DynamicsStrategy as DynamicsStrategy
    from taming.errors import DivergedError as DivergedError
    from taming.errors import InputError as InputError
    from taming.errors import MissingExtraError as MissingExtraError
    from taming.errors import ModelError as ModelError
    from taming.errors import ModelWarning as ModelWarning
    from taming.errors import SingularMassError as SingularMassError
    from taming.errors import TamingError as TamingError
    from taming.errors import TooLargeError as TooLargeError
    from taming.errors import UnreachableError as UnreachableError
    from taming.kinematics.dh import DHKinematics as DHKinematics
    from taming.kinematics.dh_calculator import DHCalculator as DHCalculator
    from taming.kinematics.poe import PoEKinematics as PoEKinematics
    from taming.kinematics.strategy import BodyFrame as BodyFrame
    from taming.kinematics.strategy import KinematicsStrategy as KinematicsStrategy
    from taming.model.joint import Drive as Drive
    from taming.model.joint import Joint as Joint
    from taming.model.joint import JointType as JointType
    from taming.model.joint import Limits as Limits
    from taming.model.joint import Mimic as Mimic
    from taming.model.link import Inertial as Inertial
    from taming.model.link import Link as Link
    from taming.model.pose import Pose as Pose
    from taming.model.robot import Robot as Robot
    from taming.model.state import JointState as JointState
    from taming.ports.cache import Cache as Cache
    from taming.ports.connector import Connector as Connector

_NAMES = {
    "app.robots": ["load"],
    "app.workflow": ["WorkflowFacade"],
    "dynamics.compiled": ["Dynamics"],
    "dynamics.equations": ["Equations"],
    "dynamics.lagrangian": ["Lagrangian"],
    "dynamics.newton_euler": ["NewtonEuler"],
    "dynamics.strategy": ["DynamicsStrategy"],
    "errors": [
        "DivergedError",
        "InputError",
        "MissingExtraError",
        "ModelError",
        "ModelWarning",
        "SingularMassError",
        "TamingError",
        "TooLargeError",
        "UnreachableError",
    ],
    "kinematics.dh": ["DHKinematics"],
    "kinematics.dh_calculator": ["DHCalculator"],
    "kinematics.poe": ["PoEKinematics"],
    "kinematics.strategy": ["BodyFrame", "KinematicsStrategy"],
    "model.joint": ["Drive", "Joint", "JointType", "Limits", "Mimic"],
    "model.link": ["Inertial", "Link"],
    "model.pose": ["Pose"],
    "model.robot": ["Robot"],
    "model.state": ["JointState"],
    "ports.cache": ["Cache"],
    "ports.connector": ["Connector"],
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names}

if not TYPE_CHECKING:  # A type checker reads the imports above, and so still sees a misspelt name.
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name):
        if name == "__version__":
            return importlib.import_module("importlib.metadata").version("taming")
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'taming' has no attribute {name!r}")
        value = getattr(importlib.import_module(f"taming.{_MODULE_OF[name]}"), name)
        return globals().setdefault(name, value)

    def __dir__():
        return __all__

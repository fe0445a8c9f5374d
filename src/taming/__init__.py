"""Equations, native kernels, control and studies from one description of a mechanism.

The names here are the public interface. Each is imported on first use.
"""

import gc
import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from taming.adapters.formats.csv_writer import write_csv as write_csv
    from taming.analysis.basins import basins as basins
    from taming.analysis.bifurcation import bifurcation as bifurcation
    from taming.analysis.cascade import doubling_cascade as doubling_cascade
    from taming.analysis.continuation import continue_orbit as continue_orbit
    from taming.analysis.continuation import doubled_branch as doubled_branch
    from taming.analysis.continuation import find_branches as find_branches
    from taming.analysis.curves import bifurcation_curve as bifurcation_curve
    from taming.analysis.flips import time_to_flip as time_to_flip
    from taming.analysis.lyapunov import lyapunov as lyapunov
    from taming.analysis.orbits import fixed_points as fixed_points
    from taming.analysis.sections import poincare as poincare
    from taming.analysis.starts import energy_starts as energy_starts
    from taming.analysis.starts import grid_starts as grid_starts
    from taming.analysis.uncertainty import uncertainty_exponent as uncertainty_exponent
    from taming.app.control.run import Run as Run
    from taming.app.control.run import load_run as load_run
    from taming.app.control.simulate import RunWarning as RunWarning
    from taming.app.identification.identify import Identification as Identification
    from taming.app.identification.identify import identify as identify
    from taming.app.identification.identify import read_log as read_log
    from taming.app.robots import load as load
    from taming.app.simulators import open_simulator as open_simulator
    from taming.app.studies.run import run_study as run_study
    from taming.app.studies.stored import open_store as open_store
    from taming.app.studies.study import Study as Study
    from taming.app.workflow import WorkflowFacade as WorkflowFacade
    from taming.control.controllers import ComputedTorqueController as ComputedTorqueController
    from taming.control.controllers import Controller as Controller
    from taming.control.controllers import (
        GravityCompensationController as GravityCompensationController,
    )
    from taming.control.controllers import PDGravityController as PDGravityController
    from taming.control.controllers import ZeroTorqueController as ZeroTorqueController
    from taming.control.disturbances import Noise as Noise
    from taming.control.disturbances import Push as Push
    from taming.control.identification.excitation import excitation as excitation
    from taming.control.identification.poses import static_poses as static_poses
    from taming.control.identification.recording import Recording as Recording
    from taming.control.impedance import (
        CartesianImpedanceController as CartesianImpedanceController,
    )
    from taming.control.impedance import JointImpedanceController as JointImpedanceController
    from taming.control.sizing import torque_profile as torque_profile
    from taming.control.tool_paths import circle_trajectory as circle_trajectory
    from taming.control.tool_paths import line_trajectory as line_trajectory
    from taming.control.trajectory import Setpoint as Setpoint
    from taming.control.trajectory import Trajectory as Trajectory
    from taming.control.waypoints import joint_trajectory as joint_trajectory
    from taming.dynamics.base_parameters import base_parameters as base_parameters
    from taming.dynamics.compiled import Dynamics as Dynamics
    from taming.dynamics.equations import Equations as Equations
    from taming.dynamics.lagrangian import Lagrangian as Lagrangian
    from taming.dynamics.newton_euler import NewtonEuler as NewtonEuler
    from taming.dynamics.regressor import standard_parameters as standard_parameters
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
    from taming.kinematics.inverse import inverse_kinematics as inverse_kinematics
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
    from taming.systems.events import Event as Event
    from taming.systems.integration import integrate as integrate
    from taming.systems.iteration import iterate as iterate
    from taming.systems.iteration import linearize as linearize
    from taming.systems.pendulums import double_pendulum as double_pendulum
    from taming.systems.pendulums import driven_pendulum as driven_pendulum
    from taming.systems.pendulums import n_link_pendulum as n_link_pendulum
    from taming.systems.pendulums import pendulum as pendulum
    from taming.systems.robots import from_robot as from_robot
    from taming.systems.slip import Slip as Slip
    from taming.systems.symbolic import from_equations as from_equations
    from taming.systems.symbolic import from_hamiltonian as from_hamiltonian
    from taming.systems.symbolic import from_lagrangian as from_lagrangian
    from taming.systems.symbolic import from_recurrence as from_recurrence
    from taming.systems.system import Flow as Flow
    from taming.systems.system import Jump as Jump
    from taming.systems.system import Map as Map
    from taming.systems.system import Phase as Phase

_NAMES = {
    "adapters.formats.csv_writer": ["write_csv"],
    "analysis.basins": ["basins"],
    "analysis.bifurcation": ["bifurcation"],
    "analysis.cascade": ["doubling_cascade"],
    "analysis.continuation": ["continue_orbit", "doubled_branch", "find_branches"],
    "analysis.curves": ["bifurcation_curve"],
    "analysis.flips": ["time_to_flip"],
    "analysis.lyapunov": ["lyapunov"],
    "analysis.orbits": ["fixed_points"],
    "analysis.sections": ["poincare"],
    "analysis.starts": ["energy_starts", "grid_starts"],
    "analysis.uncertainty": ["uncertainty_exponent"],
    "app.control.run": ["Run", "load_run"],
    "app.control.simulate": ["RunWarning"],
    "app.identification.identify": ["Identification", "identify", "read_log"],
    "app.robots": ["load"],
    "app.simulators": ["open_simulator"],
    "app.studies.run": ["run_study"],
    "app.studies.stored": ["open_store"],
    "app.studies.study": ["Study"],
    "app.workflow": ["WorkflowFacade"],
    "control.controllers": [
        "ComputedTorqueController",
        "Controller",
        "GravityCompensationController",
        "PDGravityController",
        "ZeroTorqueController",
    ],
    "control.disturbances": ["Noise", "Push"],
    "control.identification.excitation": ["excitation"],
    "control.identification.poses": ["static_poses"],
    "control.identification.recording": ["Recording"],
    "control.impedance": ["CartesianImpedanceController", "JointImpedanceController"],
    "control.sizing": ["torque_profile"],
    "control.tool_paths": ["circle_trajectory", "line_trajectory"],
    "control.trajectory": ["Setpoint", "Trajectory"],
    "control.waypoints": ["joint_trajectory"],
    "dynamics.base_parameters": ["base_parameters"],
    "dynamics.compiled": ["Dynamics"],
    "dynamics.equations": ["Equations"],
    "dynamics.lagrangian": ["Lagrangian"],
    "dynamics.newton_euler": ["NewtonEuler"],
    "dynamics.regressor": ["standard_parameters"],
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
    "kinematics.inverse": ["inverse_kinematics"],
    "kinematics.poe": ["PoEKinematics"],
    "kinematics.strategy": ["BodyFrame", "KinematicsStrategy"],
    "model.joint": ["Drive", "Joint", "JointType", "Limits", "Mimic"],
    "model.link": ["Inertial", "Link"],
    "model.pose": ["Pose"],
    "model.robot": ["Robot"],
    "model.state": ["JointState"],
    "ports.cache": ["Cache"],
    "ports.connector": ["Connector"],
    "systems.events": ["Event"],
    "systems.integration": ["integrate"],
    "systems.iteration": ["iterate", "linearize"],
    "systems.pendulums": ["double_pendulum", "driven_pendulum", "n_link_pendulum", "pendulum"],
    "systems.robots": ["from_robot"],
    "systems.slip": ["Slip"],
    "systems.symbolic": [
        "from_equations",
        "from_hamiltonian",
        "from_lagrangian",
        "from_recurrence",
    ],
    "systems.system": ["Flow", "Jump", "Map", "Phase"],
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names}

if not TYPE_CHECKING:  # A type checker reads the imports above, and so still sees a misspelt name.
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name):
        if name == "__version__":
            return importlib.import_module("importlib.metadata").version("taming")
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'taming' has no attribute {name!r}")
        collecting = gc.isenabled()
        gc.disable()  # Collections free nothing during an import, and take a tenth of its time.
        try:
            module = importlib.import_module(f"taming.{_MODULE_OF[name]}")
        finally:
            if collecting:
                gc.enable()
        return globals().setdefault(name, getattr(module, name))

    def __dir__():
        return __all__

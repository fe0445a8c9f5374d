"""One of each object that a public function returns, under the name of the call that gives it."""

import time

import numpy as np

import taming
from tests.fake_hardware import ScriptedArm


def returned():
    return _of_robots() | _of_planners() | _of_flows() | _of_cycles() | _of_maps()


def _of_robots():
    rows = [{"a": 0.5, "theta": "q", "mass": 2}, {"a": 0.4, "theta": "q", "mass": 1}]
    workflow = taming.WorkflowFacade(taming.Robot.from_dh(rows, gravity=(0, -9.81, 0)))
    dyn, q = workflow.compile(), np.array([0.3, 0.4])
    motion = taming.joint_trajectory(dyn.robot, [q, 2 * q], 1.0)
    states = np.random.default_rng(0).normal(size=(3, 200, 2))
    tau = taming.WorkflowFacade(dyn.robot.with_payload("link_2", 1)).compile().inverse(*states)
    fit = taming.identify(dyn, taming.Recording(None, states[0], tau, *states[1:]), payload=True)
    run = workflow.run(taming.ZeroTorqueController(), "builtin", duration=0.01)
    return {
        "Dynamics.rollout()": dyn.rollout(q, q, [q], 0.01),
        "Dynamics.inverse_derivatives()": dyn.inverse_derivatives(q, q, q),
        "Dynamics.forward_derivatives()": dyn.forward_derivatives(q, q, q),
        "inverse_kinematics()": taming.inverse_kinematics(dyn, "link_2", [0.6, 0.2, 0]),
        "joint_trajectory()": motion,
        "torque_profile()": taming.torque_profile(dyn, motion),
        "base_parameters()": taming.base_parameters(dyn),
        "excitation()": taming.excitation(dyn, harmonics=2),
        "Identification.parameters[0]": fit.parameters[0],
        "Identification.payload": fit.payload,
        "Identification.held_out": fit.held_out,
        "Run.figures": run.figures,
        "Robot.limits": dyn.robot.limits,
    }


def _of_planners():
    robot = taming.load("cart-pole")
    plant = taming.Plant(robot.compile(), 0.01)

    def cost(t, q, qd, u):
        return (q[0] - 1) ** 2 + u @ u

    planner = taming.SamplingMPC(plant, cost, horizon=0.1, samples=8)
    run = taming.WorkflowFacade(robot).run(planner, "builtin", duration=0.05)
    arm = taming.WorkflowFacade(taming.load("ur5"))
    hold, patient = (
        taming.GravityCompensationController(arm.compile()),
        {"max_age": 60, "max_gap": 60},
    )
    timing = arm.operate(hold, ScriptedArm(time), duration=0.01, dt=0.01, ramp=0, **patient).timing
    return {
        "optimize_trajectory()": taming.optimize_trajectory(plant, 0, 0, 5, cost),
        "fastest_trajectory()": taming.fastest_trajectory(arm.compile(), [0.0, 0.5]),
        "Run.planning": run.planning,
        "Run.timing": timing,
        "Run.timing.interval": timing.interval,
        "to_jax(dynamics)": taming.to_jax(plant.dynamics),
        "to_jax(plant)": taming.to_jax(plant),
    }


def _of_flows():
    flow, y0 = taming.pendulum(), [1.0, 0.0]
    run = taming.integrate(flow, y0, [1.0])
    slip = taming.Slip.dimensionless(stiffness=25, angle=1.19, energy=2.27)
    return {
        "pendulum()": flow,
        "integrate()": run,
        "integrate().report": run.report,
        "poincare()": taming.poincare(flow, y0, 3),
        "lyapunov()": taming.lyapunov(flow, y0, 1),
        "time_to_flip()": taming.time_to_flip(flow, y0, 1),
        "integrate().transitions": run.transitions,
        "Slip.run()": slip.run(1.0, 1),
    }


def _of_cycles():
    growth = "(mu + (x^2 + y^2) - (x^2 + y^2)^2)"
    rates = {"x": f"x*{growth} - y", "y": f"y*{growth} + x"}
    flow, span = taming.from_equations(rates, parameters={"mu": 0.1}), (-0.3, 0.1)
    (rest,) = taming.equilibria(flow, [(-1, 1)] * 2, seeds=16)
    branch = taming.continue_equilibrium(rest, "mu", span)
    cycles = taming.continue_cycle(branch.hopf_points[0], span)
    return {
        "equilibria()[0]": rest,
        "continue_equilibrium()": branch,
        "continue_equilibrium().bifurcations[0]": branch.bifurcations[0],
        "find_cycle()": taming.find_cycle(flow, [1, 0], transient=10),
        "continue_cycle()": cycles,
        "continue_cycle().bifurcations[0]": cycles.bifurcations[0],
        "manifolds()": taming.manifolds(rest, 0.1),
    }


def _of_maps():
    henon = taming.from_recurrence(
        {"x": "1 - a*x^2 + y", "y": "b*x"}, parameters={"a": 1, "b": 0.3}
    )
    box, axis = [(-2, 2), (-1, 1)], np.linspace(-1, 1, 5)
    orbits = taming.fixed_points(henon, box, seeds=16)
    branch = taming.continue_orbit(orbits[-1], "a", (0.1, 1.4))
    (doubling,) = branch.doublings
    basins = taming.basins(henon, {"x": axis, "y": axis}, 5)
    return {
        "iterate()": taming.iterate(henon, [0, 0]),
        "linearize()": taming.linearize(henon, [0, 0]),
        "bifurcation()": taming.bifurcation(henon, "a", [1], [0, 0], transient=1, keep=1),
        "fixed_points()": orbits,
        "fixed_points()[0]": orbits[0],
        "continue_orbit()": branch,
        "continue_orbit().ends[0]": branch.ends[0],
        "continue_orbit().bifurcations[0]": doubling,
        "doubling_cascade()": taming.doubling_cascade(doubling, (0.1, 1.4), 1),
        "bifurcation_curve()": taming.bifurcation_curve(doubling, {"a": (0, 1), "b": (0.2, 0.4)}),
        "basins()": basins,
        "basins().entropy()": basins.entropy(),
        "uncertainty_exponent()": taming.uncertainty_exponent(henon, box, 5, samples=100),
    }

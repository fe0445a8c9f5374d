"""An iteration of iLQR beside Crocoddyl's on the same problem, and the rate of `GradientMPC`."""

import math
import os
import time

import crocoddyl
import numpy as np

import taming
from benchmarks.harness import duration, figure, publish, table, verdict
from benchmarks.rigid_peers import pinocchio_model
from taming.control.optimal.costs import NamedValues
from taming.control.optimal.ilqr import ILQR, Outcome
from taming.control.optimal.limits import StateLimits

DT, STEPS, ROUNDS, TIMED = 0.01, 100, 30, 5
Q0, POINT = np.radians([0.0, -90, 90, -90, -90, 0]), np.array([-0.3, 0.4, 0.5])
X0 = np.concatenate([Q0, np.zeros(6)])
TOOL, STATE, EFFORT, FINAL = 10.0, 0.1, 1e-3, 1000.0


def our_costs(dyn):
    def of_state(q, qd, tool):
        miss = dyn.pose(q, "tool0")[:3, 3] - POINT
        return 0.5 * (tool * miss @ miss + STATE * np.sum((np.append(q, qd) - X0) ** 2))

    return (
        lambda t, q, qd, u: of_state(q, qd, TOOL) + 0.5 * EFFORT * u @ u,
        lambda q, qd: of_state(q, qd, FINAL),
    )


def their_solver(model, limit):
    state = crocoddyl.StateMultibody(model)

    def action(tool, effort, dt):
        point = crocoddyl.ResidualModelFrameTranslation(state, model.getFrameId("tool0"), POINT)
        parts = [("tool", point, tool), ("state", crocoddyl.ResidualModelState(state, X0), STATE)]
        parts += [("effort", crocoddyl.ResidualModelControl(state), effort)] if effort else []
        costs = crocoddyl.CostModelSum(state)
        for name, residual, weight in parts:
            costs.addCost(name, crocoddyl.CostModelResidual(state, residual), weight)
        motors = crocoddyl.ActuationModelFull(state)
        free = crocoddyl.DifferentialActionModelFreeFwdDynamics(state, motors, costs)
        step = crocoddyl.IntegratedActionModelEuler(free, dt)
        step.u_lb, step.u_ub = np.full(6, -limit), np.full(6, limit)
        return step

    running, final = action(TOOL, EFFORT, DT), action(FINAL, 0.0, 0.0)
    problem = crocoddyl.ShootingProblem(X0, [running] * STEPS, final)
    problem.nthreads = 1
    return (crocoddyl.SolverFDDP if limit == math.inf else crocoddyl.SolverBoxFDDP)(problem)


def iteration_row(label, limit):
    """Time the first iterations from the same guess, by turns, and solve both to the end."""
    robot = taming.load("ur5")
    dyn, model = robot.compile(), pinocchio_model(robot)
    theirs = their_solver(model, limit)
    plant, u = taming.Plant(dyn, DT, torque_limits=limit), np.tile(dyn.gravity(Q0), (STEPS, 1))
    ours = ILQR(plant, STEPS, our_costs(dyn), NamedValues(), StateLimits(dyn, joint_limits=False))
    guess, own, peer = ([X0] * (STEPS + 1), list(u)), math.inf, math.inf
    for _ in range(ROUNDS):
        ours.begin(X0, u)
        began = time.process_time()
        outcomes = {ours.iterate(1e-12) for _ in range(TIMED)}
        own = min(own, (time.process_time() - began) / TIMED)
        assert outcomes == {Outcome.IMPROVED}
        # The difference of two solves leaves out the conversion of the guess.
        times = []
        for count in (0, TIMED):
            began = time.process_time()
            theirs.solve(*guess, count, True)
            times.append(time.process_time() - began)
        peer = min(peer, (times[1] - times[0]) / TIMED)
        assert theirs.iter == TIMED
    theirs.solve(*guess, 1000, True)
    options = {"guess": u, "joint_limits": False, "tolerance": 1e-9}
    plan = taming.optimize_trajectory(plant, Q0, 0, STEPS, *our_costs(dyn), **options)
    ends = f"{plan.cost:.6f} in {plan.iterations}", f"{theirs.cost:.6f} in {theirs.iter}"
    return [label, duration(own), duration(peer), *verdict(peer / own, 3), *ends]


def predictive_row():
    robot = taming.load("ur5")
    dyn, center = robot.compile(), robot.compile().pose(Q0, "tool0")[:3, 3]

    def cost(t, q, qd, u):
        target = center + 0.15 * np.array([np.sin(3 * t), np.cos(3 * t), 0.0])
        miss, effort = dyn.pose(q, "tool0")[:3, 3] - target, u - dyn.gravity(q)
        return 1e4 * miss @ miss + 0.1 * qd @ qd + 1e-3 * effort @ effort

    controller, times = taming.GradientMPC(taming.Plant(dyn, DT), cost, 0.5, period=0.002), []

    def timed(state, goal):
        began = time.process_time()
        tau = controller.torque(state, goal)
        times.append(time.process_time() - began)
        return tau

    taming.WorkflowFacade(robot).run(timed, "mujoco", q0=Q0, duration=10.0, control_dt=0.002)
    first, *rest = times
    figures = np.median(rest), np.percentile(rest, 99), max(rest), first
    late = f"{sum(x > 0.002 for x in rest)} of {len(rest):,}"
    rate = 1 / np.mean(rest)
    goal = "500 Hz" + ("" if rate >= 500 else ", **missed**")
    return [*map(duration, figures), late, f"{figure(rate)} Hz", goal]


def main():
    os.environ["TAMING_THREADS"] = "1"
    rows = [iteration_row("None", math.inf), iteration_row("25 N m", 25.0)]
    header = ["Torque limit", "taming", "Crocoddyl", "Ratio", "Target", "Our end", "Its end"]
    columns = ["Median", "99th percentile", "Longest", "First plan", "Over 2 ms", "Rate", "Target"]
    publish(
        "optimal",
        "Optimal control",
        f"The UR5 takes its tool to a point in {STEPS} steps of {1000 * DT:g} ms. Times are the "
        f"CPU time of one iteration, as the mean of the first {TIMED} from the same guess. "
        "Crocoddyl has the same step and costs, and runs FDDP, or Box-FDDP under a limit. It is "
        "the published wheel, and a build for this processor would be faster. Each end is the "
        "final cost, and the iterations that it took.",
        table(header, rows),
        "`GradientMPC` follows a circling point with the UR5's tool in MuJoCo for 10 s, within the "
        "joints' limits, and looks 50 steps of 10 ms ahead. Times are the CPU time of one call of "
        "the controller. The first plan has no warm start, and is not among the other figures.",
        table(columns, [predictive_row()]),
        peers=["crocoddyl", "pin"],
    )


if __name__ == "__main__":
    main()

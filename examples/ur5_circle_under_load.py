"""Size a UR5's motors for a circle with a 3 kg tool, then draw it, knowing of the tool or not."""

import numpy as np

import taming

bare = taming.load("ur5")
loaded = bare.with_payload("tool0", 3.0, com=(0, 0, 0.05))
start = np.radians([0, -90, 90, -90, -90, 0])

dyn = taming.WorkflowFacade(loaded).compile()
center = dyn.pose(start, "tool0")[:3, 3] + (0, -0.12, 0)
circle = taming.circle_trajectory(dyn, "tool0", start, center, (0, 0, 1), max_acceleration=6.0)
print(f"The circle takes {circle.duration:.2f} s.", taming.torque_profile(dyn, circle), sep="\n")

runs = []
for label, model in {"tool known": loaded, "tool unknown": bare}.items():
    workflow = taming.WorkflowFacade(model)
    controller = taming.CartesianImpedanceController(workflow.compile(), "tool0", stiffness=3000)
    runs.append(
        workflow.run(controller, target=circle, simulated=loaded, tool="tool0", label=label)
    )
    print(f"{label}: within {1000 * runs[-1].figures.tool_error:.2f} mm in {runs[-1].simulator}")

runs[0].report("circle.html", runs[1])

"""The double pendulum's equations, from a DH table, as a textbook prints them."""

import sympy

import taming

arm = taming.Robot.from_dh([(0, "l_1", 0, "q - pi/2"), (0, "l_2", 0, "q")], gravity=(0, "-g", 0))
bobs = arm.bind({name: 0 for name in arm.parameters if name[0] in "cI"})  # Point masses.
eq = taming.WorkflowFacade(bobs, kinematics="dh", dynamics="lagrangian").equations()

print("The tip is at", list(eq.pose("link_2")[:2, 3]), end="\n\n")
for left_side in eq.in_coordinates(theta1="q1", theta2="q1 + q2").torque:
    sympy.pprint(sympy.Eq(sympy.factor_terms(left_side), 0), wrap_line=False)

print("\nWith a spring and a damper in each joint, they gain:")
sprung = bobs.with_drives(stiffness=["k_1", "k_2"], viscous=["b_1", "b_2"])
sympy.pprint(taming.WorkflowFacade(sprung).equations().F)

"""The bundled walkers against the literature, and the impact of any biped against Pinocchio."""

import numpy as np
import pinocchio
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import taming
from taming import InputError, ModelError, from_biped, integrate, iterate

STRIKE = "heel strike"


def link(name, mass=0.0, com="0 0 0", inertia=0.0):
    tensor = f'ixx="{inertia}" iyy="{inertia}" izz="{inertia}" ixy="0" ixz="0" iyz="0"'
    inertial = f'<origin xyz="{com}"/><mass value="{mass}"/><inertia {tensor}/>'
    return f'<link name="{name}"><inertial>{inertial}</inertial></link>'


def joint(name, parent, child, xyz, axis="0 1 0", kind="continuous"):
    ends = f'<parent link="{parent}"/><child link="{child}"/>'
    place = f'<origin xyz="{xyz}"/><axis xyz="{axis}"/>'
    return f'<joint name="{name}" type="{kind}">{ends}{place}</joint>'


def compass(swing_mass=5.0, hip_axis="0 1 0"):
    return [
        link("stance", 5, "0 0 0.5"),
        link("pelvis", 10),
        link("swing", swing_mass, "0 0 -0.5"),
        link("toe"),
        joint("ankle", "ground", "stance", "0.3 0 0.2"),
        joint("weld", "stance", "pelvis", "0 0 1", kind="fixed"),
        joint("hip", "stance", "swing", "0 0 1", hip_axis),
        joint("tip", "swing", "toe", "0 0 -1", kind="fixed"),
    ]


KNEED = [
    link("shin", 1, "0.02 0 0.3", 0.02),
    link("thigh", 4, "0.01 0 0.35", 0.1),
    link("other_thigh", 4, "0.01 0 -0.15", 0.1),
    link("other_shin", 1, "0.02 0 -0.1", 0.02),
    link("toe"),
    joint("ankle", "ground", "shin", "0 0 0"),
    joint("knee", "shin", "thigh", "0 0 0.4", "0 -1 0"),
    joint("hip", "thigh", "other_thigh", "0 0 0.5"),
    joint("other_knee", "other_thigh", "other_shin", "0 0 -0.5"),
    joint("tip", "other_shin", "toe", "0 0 -0.4", kind="fixed"),
]
TORSO = [
    *compass(),
    link("torso", 8, "0.05 0 0.4", 0.3),
    joint("waist", "stance", "torso", "0 0 1"),
]
TORSO_SWAP = {"ankle": "ankle + hip", "hip": "-hip", "waist": "waist - hip"}


def urdf(parts):
    return f'<robot name="biped"><link name="ground"/>{"".join(parts)}</robot>'


@pytest.fixture
def load(tmp_path):
    def load(parts):
        (tmp_path / "biped.urdf").write_text(urdf(parts))
        return taming.load(tmp_path / "biped.urdf")

    return load


def first_doubling(walker, guess, span):
    step = walker.return_map(STRIKE)
    near = iterate(step, guess, 100).final
    (gait,) = taming.fixed_points(step, np.column_stack([near - 1e-3, near + 1e-3]))
    (doubling,) = taming.continue_orbit(gait, "slope", span).bifurcations
    assert gait.stable and doubling.kind == "doubling"
    return doubling.system.parameters["slope"]


def test_the_simplest_walker_doubles_its_period_where_garcia_found():
    slope = first_doubling(taming.simplest_walker(), [0.2003, -0.1998], (0.005, 0.017))
    assert slope == pytest.approx(0.0151, abs=5e-5)


def test_the_simplest_walkers_gait_and_its_exponents():
    walker = taming.simplest_walker()
    gait = iterate(walker.return_map(STRIKE), [0.2003, -0.1998], 100).final
    assert_allclose(gait, [0.200311, -0.199832], atol=1e-6)
    multiplier = abs(np.linalg.eigvals(taming.linearize(walker.return_map(STRIKE), gait).jacobian))
    start = walker.state_after(STRIKE, gait)
    period = taming.poincare(walker, start, 10, STRIKE).t[0]
    exponents = taming.lyapunov(walker, start, 400 * period, transient=20.5 * period).exponents
    # Shifts in time and along the slope neither grow nor shrink, and a strike loses one direction.
    assert_allclose(exponents[:4], [0, 0, *np.log(multiplier) / period], atol=1e-3)
    assert exponents[4] < -5


def test_the_compass_gait_doubles_its_period_where_goswami_found():
    slope = first_doubling(taming.compass_gait(), [-0.54, -1.09, 0.715], (0.04, 0.08))
    assert np.degrees(slope) == pytest.approx(4.39, abs=5e-3)


def test_a_urdf_of_the_compass_gait_walks_as_the_bundled_one(load):
    """The URDF's joints turn about y, the other way round, and its foot is off the origin."""
    bundled, own = taming.compass_gait(0.05), from_biped(load(compass()), "toe")
    t, start = np.linspace(0, 5, 11), np.array([-0.53, -1.08, 0.7])
    theirs = integrate(bundled, bundled.state_after(STRIKE, start), t)
    ours = integrate(own, own.state_after(STRIKE, -start), t)
    assert len(ours.transitions) == 6 and ours.report.energy_error < 1e-9
    assert_allclose(ours.positions, theirs.positions, atol=1e-8)


def test_the_simplest_walker_is_a_compass_gait_with_light_feet():
    simplest, light = (
        taming.simplest_walker(),
        taming.compass_gait(0.009, leg_mass=1e-6, a=0, b=1, g=1),
    )
    start = simplest.state_after(STRIKE, [0.2, -0.2])
    theta, phi, theta_dot, phi_dot, _ = start
    t = np.linspace(0, 15, 16)
    theirs = integrate(light, [theta - 0.009, -phi, theta_dot, -phi_dot, 0], t)
    assert_allclose(integrate(simplest, start, t).positions, theirs.positions, atol=1e-4)


@pytest.mark.parametrize(("parts", "swap"), [(compass(), None), (KNEED, None), (TORSO, TORSO_SWAP)])
def test_the_impact_is_pinocchios(load, parts, swap):
    """Pinocchio strikes the same robot on two sliders. The swap must keep the motion."""
    walker = from_biped(load(parts), "toe", swap=swap)
    sliders = [link("x"), link("z"), joint("x", "ground", "x", "0 0 0", "1 0 0", "prismatic")]
    sliders.append(joint("z", "x", "z", "0 0 0", "0 0 1", "prismatic"))
    text = urdf(
        sliders + [part.replace('parent link="ground"', 'parent link="z"') for part in parts]
    )
    text = text.replace("continuous", "revolute").replace(
        "</joint>", '<limit effort="1" velocity="1"/></joint>'
    )
    model = pinocchio.buildModelFromXML(text)
    data, toe, n = model.createData(), model.getFrameId("toe"), model.nv - 2
    order = [0, 1, *(2 + walker.index(name) for name in list(model.names)[3:])]

    def free(x):
        return np.array([0, 0, *x])[order]

    def motion(q, qd):
        """Return the kinetic energy, and the momenta about the centre of mass."""
        momentum = pinocchio.computeCentroidalMomentum(model, data, q, qd).vector.copy()
        return [pinocchio.computeKineticEnergy(model, data, q, qd), *momentum]

    for y in np.random.default_rng(0).uniform(-1, 1, (5, 2 * n + 1)).tolist():
        q, qd = free(y[:n]), free(y[n:-1])
        J = pinocchio.computeFrameJacobian(model, data, q, toe, pinocchio.LOCAL_WORLD_ALIGNED)
        struck = pinocchio.impulseDynamics(model, data, q, qd, J[[0, 2]].copy(), 0.0).copy()
        after = walker.switches[0].reset(0.0, y, walker.parameters)
        assert_allclose(motion(free(after[:n]), free(after[n:-1])), motion(q, struck), atol=1e-9)


@pytest.mark.parametrize(
    ("parts", "foot", "swap", "message"),
    [
        (compass(swing_mass=5.1), "toe", None, "masses or inertias differ"),
        (compass(), ("swing", (0, 0, -0.9)), None, "lengths differ"),
        (compass(hip_axis="1 0 0"), "toe", None, "'hip' turns out"),
        (compass(), "pelvis", None, "does not swing"),
        (TORSO, "toe", None, "give `swap`"),
        (TORSO, "toe", TORSO_SWAP | {"waist": "waist"}, "not the same"),
    ],
)
def test_a_robot_that_is_no_biped_is_refused(load, parts, foot, swap, message):
    with pytest.raises(ModelError, match=message):
        from_biped(load(parts), foot, swap=swap)


def test_a_walker_that_is_too_slow_falls():
    walker = taming.compass_gait()
    run = iterate(walker.return_map(STRIKE), [[-0.54, -1.09, 0.715], [-0.54, -0.3, 0.2]], 20)
    assert run.report.reason.tolist() == ["completed", "fall"]


def test_the_spring_mass_model_walks_with_two_humps_of_force():
    walker = taming.spring_mass_walker()
    step = walker.return_map("mid-stance")
    (gait,) = taming.fixed_points(step, [(0.96, 0.98), (-0.05, 0.05)])
    run = integrate(walker, walker.state_after("mid-stance", gait.state), np.linspace(0, 3, 3001))
    assert gait.stable and {*run.transitions.name} == {"mid-stance", "heel strike", "toe-off"}
    assert_allclose(run.energy, 816)
    assert_allclose(np.diff(run.positions[:, 1, 0]) / 1e-3, run["vx"][1:], atol=3e-3)
    # One leg's force peaks on either side of mid-stance, where it is less than the weight.
    squeeze = 1 - np.hypot(run["x"], run["y"])
    assert 14e3 * squeeze[0] < 80 * 9.81 < 14e3 * squeeze.max()
    assert iterate(step, [0.5, 0]).report.reason == "invalid start"


def test_the_spring_mass_model_runs_as_the_slip_does():
    values = {"mass": 80, "leg_length": 1, "stiffness": 20e3, "angle": np.radians(68)}
    walker, slip = taming.spring_mass_walker(**values), taming.Slip(energy=1784.8, **values)
    start, apex = walker.state("flight", y=1, vx=5), walker.crossing("vy", 0, -1)
    apexes = taming.poincare(walker, start, 10, apex, crossings=6)
    assert_allclose(apexes["y"], iterate(slip, [1.0], 6, keep=6).states[:, 0], atol=1e-9)


def test_an_animation_follows_the_walker(tmp_path):
    walker = taming.compass_gait()
    start = walker.state_after(STRIKE, [-0.542, -1.092, 0.715])
    integrate(walker, start, np.linspace(0, 3, 4)).animate(tmp_path / "walk.gif")
    with Image.open(tmp_path / "walk.gif") as film:
        for frame in (0, film.n_frames - 1):
            film.seek(frame)
            red, _, blue = np.asarray(film.convert("RGB"), int).transpose(2, 0, 1)
            columns = np.nonzero(blue - red > 150)[1]
            assert abs(np.median(columns) / film.width - 0.5) < 0.05
    with pytest.raises(InputError, match="rise evenly"):
        integrate(walker, start, [0, 1, 3]).animate(tmp_path / "walk.gif")

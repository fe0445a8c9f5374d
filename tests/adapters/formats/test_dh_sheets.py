"""DH tables as makers, textbooks and spreadsheets write them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming.app.robots import read_robot
from tests.robots import example_robot, load_quietly

pytestmark = pytest.mark.filterwarnings("error::taming.ModelWarning")

ROWS = [("pi/2", 0, 0.2, "q"), (0, 0.425, 0, "q - pi/2"), ("-pi/2", 0, "q + 0.05", 0)]
CLEAN = "alpha,a,d,theta\npi/2,0,0.2,q1\n0,0.425,0,q2 - pi/2\n-pi/2,0,q3 + 0.05,0\n"
SPELLINGS = {
    "clean.csv": CLEAN,
    "spreadsheet.csv": """sep=;\nDH-Parameter;;;;\n\nNo.;θ [°];d [mm];a [cm];α [°];
        1;θ1;200;0;90;\n;;;;;\n2;θ2-90;0;42,5;0;\n3;0;d3*+50;0;−90;""",
    "units-in-cells.tsv": """i\tαᵢ\taᵢ\tdᵢ\tθᵢ\n1\t90°\t0\t200 mm\tθ₁
        2\t0°\t0.425 m\t–\tθ₂ − 90º\n3\t-90 deg\t0\td₃ (variable) + 5cm\t0""",
    "units-in-a-row.csv": """Joint,Type,Link twist,Link length,Link offset,Joint angle,Offset
        ,,[deg],[mm],[mm],[deg],[deg]\nJ1,R,90,0,200,0,0\nJ2,R,0,425,0,0,-90\nJ3,P,-90,0,d3+50,0,""",
    "readme.md": r"""# An arm

The parameters alpha, a, d, theta follow the standard DH convention.

| Part | Price |
|---|---|
| Motor | 30 |

| **Link** | $a_i$ (m) | $\alpha_i$ | d<sub>i</sub> | $\theta_{i}$ |
|:--:|--:|---|---|---|
| 1 | 0 | $\frac{\pi}{2}$ | `0.2` | $\theta_1^*$ |
| 2 | **0.425** | 0 | 0 | $\theta_{2} - 90^\circ$ |
| 3 | 0 | $-2\pi/4$ | $d_3^* + 0.05$ | 0 |

Last modified in May.
""",
    "columns.txt": """theta_deg  d_mm  a [m]  alpha/rad\n------
        q  200 0 π/2\nq - 90  0  0.425  0\n0  q + 50  0  -PI/2""",
}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="arm.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_robot(saved, name, encoding):
    path = saved(SPELLINGS[name].replace("\n", "\r\n"), name, encoding)
    assert taming.load(path) == taming.Robot.from_dh(ROWS, name=path.stem)


PANDA = """Joint | a (m) | d (m) | α (rad) | θ (rad)
--- | --- | --- | --- | ---
Joint 1 | 0 | 0.333 | 0 | θ1
Joint 2 | 0 | 0 | -π/2 | θ2
Joint 3 | 0 | 0.316 | π/2 | θ3
Joint 4 | 0.0825 | 0 | π/2 | θ4
Joint 5 | -0.0825 | 0.384 | -π/2 | θ5
Joint 6 | 0 | 0 | π/2 | θ6
Joint 7 | 0.088 | 0 | π/2 | θ7
Flange | 0 | 0.107 | 0 | 0
"""


@pytest.mark.parametrize(
    "text",
    [
        f"In Craig's convention:\n\n{PANDA}",
        f"Not in the standard DH convention.\n\nConvention: Modified\n\n{PANDA}",
        PANDA.replace("a (m)", "a_{i-1} (m)").replace("α (rad)", "α(i−1)"),
    ],
    ids=["prose", "stated", "subscripts"],
)
def test_the_panda_s_table_gives_the_flange_of_its_urdf(saved, text):
    robot, q = taming.load(saved(text, "panda.md")), np.linspace(-1, 1, 7)
    urdf = load_quietly(example_robot("panda_description/urdf/panda.urdf"))
    expected = urdf.compile().pose([*q, 0], "panda_link8")
    numeric = robot.bind(dict.fromkeys(robot.parameters, 0))
    assert_allclose(numeric.compile().pose(q, "flange"), expected, atol=1e-10)


def test_the_ur5_s_table_with_its_masses_gives_its_gravity_torque(saved):
    text = """Kinematics,theta [rad],a [m],d [m],alpha [rad],Dynamics,Mass [kg],Center of Mass [m]
        Joint 1,0,0,0.089159,π/2,Link 1,3.7,"[0, -0.02561, 0.00193]"
        Joint 2,0,-0.425,0,0,Link 2,8.393,"[0.2125, 0, 0.11336]"
        Joint 3,0,-0.39225,0,0,Link 3,2.33,"[0.15, 0.0, 0.0265]"
        Joint 4,0,0,0.10915,π/2,Link 4,1.219,"[0,-0.0018,0.01634]"
        Joint 5,0,0,0.09465,-π/2,Link 5,1219 g,0 0.0018 0.01634
        Joint 6,0,0,0.0823,0,Link 6,0.1879,(0; 0; -0.001159)"""
    q = np.linspace(-1, 1, 6)
    expected = taming.load("ur5").compile().gravity(q)
    assert_allclose(taming.load(saved(text)).compile().gravity(q), expected, atol=1e-12)


def test_an_inertia_is_a_whole_matrix_and_a_symbol_has_no_unit(saved):
    text = "alpha;a [mm];d;mass;inertia [kg·mm²]\n0;l + 20;0;m;[[4, 1, 0], [1, 5, 0], [0, 0, 6]]"
    row = {"a": "l + 0.02", "mass": "m", "inertia": (4e-6, 1e-6, 0, 5e-6, 0, 6e-6)}
    assert taming.load(saved(text)) == taming.Robot.from_dh([row], name="arm")
    with pytest.raises(taming.ModelError, match="not symmetric"):
        taming.load(saved(text.replace("[1, 5", "[2, 5")))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("alpha,", "tilt,", ": no line is the header"),
        (",a,", ",r,", "line 1: no column is called a"),
        (",a,", ",a [ft],", "line 1: 'ft' is no unit of a"),
        (",a,", ",a [deg],", "line 1: 'deg' is no unit of a"),
        ("theta\n", "theta,a_i\n", "line 1: two columns hold a"),
        ("alpha,", "alpha [deg],", "line 2: .*in radians, but its column in degrees"),
        ("0.425", "0,425", "line 3: the row has 5 cells, and the header 4"),
        (",q3 + 0.05,0", "", "line 4: the row has 2 cells"),
        ("0.425", "", "line 3: in the column a, it is empty"),
        ("0.425", "0.4 25", "line 3: in the column a, cannot read"),
        ("0.425", "42°", "line 3: .*'°' is no unit of a"),
        ("q2 - pi/2", "-q2", r"line 3: .*q \+ offset"),
        ("q2", "q1", "a variable of its own"),
        ("0\n", "0\n\nalpha,a,d,theta\n", "line 6: a second DH table"),
        ("alpha", "convention: Khalil\nalpha", "no convention is called 'khalil'"),
        ("alpha", "Modified DH and not standard DH\nalpha", "both conventions"),
        (CLEAN, "alpha,a,d,theta", "0 rows"),
        (CLEAN, "alpha;a (mm);d\n0;1,200;0", "line 2: .*decimals or thousands"),
        (CLEAN, "alpha;a (mm);d\n0;1.200;0", "line 2: .*decimals or thousands"),
        ("0,0.425", "#DIV/0!,0.425", "line 3: in the column alpha, cannot read"),
        ("0.425", "n/a", "line 3: in the column a, it is empty"),
        ("0.425", "(0.425)", "line 3: .*may mean a minus sign"),
        (CLEAN, "alpha,a,d,theta (deg)\n0,1,0,0-360", "line 2: .*may be the joint's range"),
        (CLEAN, "i,alpha,a,d\n2,0,1,0\n1,0,1,0", "line 3: row 1 comes after row 2"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_is_named_with_its_line(saved, old, new, words):
    with pytest.raises(taming.ModelError, match=rf"arm\.csv.*{words}"):
        taming.load(saved(CLEAN.replace(old, new, 1)))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (CLEAN.replace("-pi/2,", "-90,"), 4, "-90 in alpha, which is taken as radians"),
        (CLEAN.replace("- pi/2", "+ 6.3"), 3, "6.3 in theta, which is taken as radians"),
        (CLEAN.replace("0.425", "l + 425"), 3, "425 in a, which is taken as metres"),
        (CLEAN + "0,0,0.1,0", 5, "row 4 has no q, unlike others, and becomes a joint"),
        (CLEAN + "from the manual", 5, "not read"),
        ("i,alpha,a,d\n1,0,1,0\n# 2,0,1,0\n#3,0,1,0", 4, "not read"),
        (CLEAN.replace("theta", "theta,range"), 1, "the column 'range' is not read"),
        (PANDA, 3, "as in a modified table"),
    ],
    ids=lambda x: str(x)[-20:],
)
def test_what_looks_like_a_slip_warns_with_its_line(saved, text, line, words):
    (diagnostic,) = read_robot(saved(text)).diagnostics
    assert diagnostic.line == line
    assert words in diagnostic.message


@pytest.mark.parametrize(
    ("text", "joints"),
    [
        (CLEAN.replace("- pi/2", "+ 2*pi").replace("0.425", "10"), 3),
        (CLEAN.replace(",a,d,", ",a [m],d [m],").replace("0.425", "25"), 3),
        (CLEAN.replace("theta", "theta,type") + "0,0,0.1,0,Fixed", 3),
        ("```\nalpha;a (mm);d\n;mm;m\n0;89.159;0.5\n```", 1),
        ("alpha,a,d,theta\n0,1,0,0\n0,1,0,0\n0,0,q,0", 3),
        ("i,alpha,a,d,theta\n0 (base),pi,0,0,0\n1,0,1,0,q1", 1),
        ("joint,alpha,a,d,theta\nBase,pi/2,0,0,0\nElbow,0,1,0,0", 2),
    ],
)
def test_what_is_plausible_or_stated_does_not(saved, text, joints):
    assert len(taming.load(saved(text)).joint_names) == joints


@pytest.mark.parametrize(
    ("row", "words"),
    [("alpha = 90\ntheta = 'q'", "alpha_deg"), ("d = 'q + 300'", "metres"), ("d = 0.1", "no q")],
)
def test_a_toml_table_gets_the_same_warnings(saved, row, words):
    with pytest.warns(taming.ModelWarning, match=rf"arm\.toml: DH row 2.*{words}"):
        taming.load(saved(f"[[row]]\na = 1\ntheta = 'q'\n[[row]]\n{row}", "arm.toml"))

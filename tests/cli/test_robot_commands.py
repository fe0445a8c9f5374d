import ctypes
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import taming
from taming.cli.main import app
from tests.robots import CASES, Oracle

AWKWARD = r"*/ a-b ??/ $x_1^{ [bold] \ #"


def taming_says(*arguments):
    result = CliRunner().invoke(app, [str(x) for x in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def awkward(tmp_path):
    text = (CASES / "oblique-axes.urdf").read_text()
    for name in ("elbow", "hand", "oblique_axes"):
        text = text.replace(f'"{name}"', f'"{AWKWARD}"')
    (tmp_path / "arm.urdf").write_text(text)
    return tmp_path / "arm.urdf"


def test_inspect_shows_tree_masses_tables_and_doubts(tmp_path):
    text = taming_says("inspect", "ur5")
    assert re.search(r"upper_arm_link +shoulder_lift_joint +revolute .* 8\.393", text)
    standard, modified = text.split("Standard DH")[1].split("Modified DH")
    assert re.search(r"shoulder_lift_joint +shoulder_pan_joint +0 +-0\.425 +0 +q2", standard)
    assert re.search(r"elbow_joint +shoulder_lift_joint +0 +-0\.425 +0 +q3", modified)
    doubtful = re.sub(r'izz="[^"]*"', 'izz="5"', (CASES / "oblique-axes.urdf").read_text())
    (tmp_path / "arm.urdf").write_text(doubtful)
    doubt = json.loads(taming_says("inspect", tmp_path / "arm.urdf", "--json"))["doubts"][0]
    assert '<link name="upper">' in doubtful.splitlines()[doubt["line"] - 1]


def test_inspect_keeps_names_as_text(awkward):
    assert AWKWARD in taming_says("inspect", awkward)


def test_printed_equations_compute_what_they_say():
    lines = taming_says("equations", "ur5", "--digits", 17, "--lock", "wrist_3_joint")
    q, qd = np.random.default_rng(0).uniform(-2, 2, (2, 5))
    names = {f"q{i + 1}": x for i, x in enumerate(q)} | {
        f"qdot{i + 1}": x for i, x in enumerate(qd)
    }
    names |= {"sin": np.sin, "cos": np.cos}
    exec(lines, names)
    oracle = Oracle(taming.load("ur5").with_locked(["wrist_3_joint"]))
    C = [[names.get(f"C_{i}{j}", 0) for j in range(1, 6)] for i in range(1, 6)]
    assert_allclose(C, oracle.coriolis_matrix(q, qd), atol=1e-12)
    assert names["M_13"] == pytest.approx(oracle.mass_matrix(q)[0, 2])
    assert names["G_2"] == pytest.approx(oracle.gravity(q)[1])


@pytest.mark.parametrize(("kinematics", "first"), [("poe", "screws"), ("dh", "dh_table")])
def test_steps_writes_every_stage(tmp_path, kinematics, first):
    taming_says("equations", "ur5", "--steps", tmp_path, "--kinematics", kinematics)
    stages = [first, "transforms", "jacobians", "energies", "M", "C", "G", "motion"]
    assert sorted(p.name for p in tmp_path.iterdir()) == [
        f"{i}_{s}.txt" for i, s in enumerate(stages, 1)
    ]
    text = (tmp_path / f"1_{first}.txt").read_text()
    assert ("S_2 = -1\nS_4 = 0.089159\nS_6 = 0.425" if first == "screws" else "a = -0.425") in text


def test_latex_keeps_names_as_text(awkward, tmp_path):
    document = taming_says("equations", awkward, "--format", "latex", "--symbol", "fore.mass=m")
    assert r"\$x\_1\^{}\{ [bold] \textbackslash{} \#" in document
    if shutil.which("pdflatex"):
        (tmp_path / "arm.tex").write_text(document)
        command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "arm.tex"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)


@pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler")
def test_exported_c_compiles_and_takes_parameters(awkward, tmp_path):
    source, library = tmp_path / "arm.c", tmp_path / "arm.so"
    taming_says("export", awkward, "--out", source, "--payload", f"{AWKWARD}=m,0,0,0.1")
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, source, "-o", library, "-lm"], check=True)
    assert re.search(r"\d+ multiplications", source.read_text())
    inverse = ctypes.CDLL(str(library))[re.search(r"void (\w*inverse)\(", source.read_text())[1]]
    state, tau = np.random.default_rng(0).uniform(-2, 2, (3, 3)), np.zeros(3)
    inverse(*(x.ctypes for x in (*state, np.array([1.5]), tau)))
    robot = taming.load(awkward).with_payload(AWKWARD, 1.5, (0, 0, 0.1))
    assert_allclose(tau, Oracle(robot).inverse(*state), atol=1e-11)


def test_exported_numpy_gives_poses_for_a_batch(awkward):
    module, q = {}, np.random.default_rng(0).uniform(-2, 2, (4, 3))
    exec(
        taming_says(
            "export", awkward, "--format", "numpy", "--function", "pose", "--link", AWKWARD
        ),
        module,
    )
    assert_allclose(
        module["pose"](q)[2], Oracle(taming.load(awkward)).pose(q[2], AWKWARD), atol=1e-14
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["ur5", "--function", "gravty"], "Did you mean 'gravity'"),
        (["ur5", "--function", "pose"], "--link"),
        (["ur5", "--out", "arm.txt"], r"\.urdf"),
        (["puma560", "--format", "urdf"], "--bind"),
        (["puma560", "--bind", "m_1"], "NAME=VALUE"),
    ],
)
def test_a_bad_export_says_why(arguments, words):
    with pytest.raises(taming.TamingError, match=words):
        taming_says("export", *arguments)


def test_export_never_overwrites_the_robot_s_own_file(awkward):
    before = awkward.read_text()
    with pytest.raises(taming.InputError, match="own file"):
        taming_says("export", awkward, "--out", awkward)
    assert awkward.read_text() == before


def test_two_payloads_on_one_link_both_count():
    said = taming_says("inspect", "ur5", "--json", "--payload", "tool0=1", "--payload", "tool0=2")
    assert json.loads(said)["mass"] == pytest.approx(taming.load("ur5").mass + 3)


@pytest.mark.parametrize(
    "flags",
    [
        "--format urdf --function gravity",
        "--format dh --link tool0",
        "--format urdf --convention modified",
    ],
)
def test_export_warns_of_a_flag_that_its_format_cannot_use(flags):
    with pytest.warns(UserWarning, match="nothing in (urdf|dh)"):
        taming_says("export", "ur5", *flags.split())


@pytest.mark.filterwarnings("error")
def test_export_writes_to_the_home_folder(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    taming_says("export", "ur5", "--out", "~/arm.toml", "--convention", "modified")
    assert 'convention = "modified"' in (tmp_path / "arm.toml").read_text()

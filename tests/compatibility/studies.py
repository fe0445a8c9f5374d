"""The studies in `release-0.1/studies.duckdb.gz`, which release 0.1 began and left unfinished."""

BEGUN = {
    "robot": {
        "kind": "ensemble",
        "duration": 0.2,
        "system": {"robot": "ur5", "damping": 0.1},
        "starts": {"grid": {"elbow_joint": [0, 1, 40]}},
    },
    "slip-gaits": {"kind": "slip-gaits", "angle_deg": 68, "energy_range": [1500, 2000]},
    "slip-cascade": {
        "kind": "slip-cascade",
        "stiffness": 3e3,
        "energy": 1100,
        "values": 70,
        "transient": 50,
        "keep": 4,
        "lyapunov_steps": 50,
        "doublings": 2,
    },
    "slip-basins": {
        "kind": "slip-basins",
        "resolution": 10,
        "samples": 1000,
        "zooms": 1,
        "steps": 4000,
        "tol": 1e-6,
        "angle_deg": 75,
    },
}

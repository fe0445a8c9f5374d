"""A study small enough to check on paper."""

from typing import Literal

import numpy as np

from taming.studies.study import Study
from taming.support.validation import Frozen


class Picture(Frozen):
    title: str = "Bounces"


class Drops(Study):
    """Run i drops from i metres and bounces i % 4 times. One that never bounces is stuck."""

    kind: Literal["drops"] = "drops"
    balls: int = 50
    gravity: float = 2.0
    picture: Picture = Picture()

    def run_count(self):
        return self.balls

    def chunk_size(self):
        return 8

    def prepare(self):
        def compute(runs):
            height = np.array(runs, float)
            bounces = np.array(runs) % 4
            run = np.repeat(runs, bounces)
            t = np.concatenate([np.arange(count) + 0.5 for count in bounces])
            return {
                "runs": {
                    "start_height": height,
                    "energy": self.gravity * height,
                    "status": np.where(bounces == 0, "stuck", "completed"),
                    "bounces": bounces,
                    "odd": bounces % 2 == 1,
                    "last_time": np.where(bounces == 0, np.nan, bounces - 0.5),
                },
                "crossings": {"run": run, "t": t, "energy": self.gravity * run / (t + 0.5)},
            }

        return compute

    def draw(self, stored, folder):
        count = stored.select("crossings").count()
        (folder / "picture.txt").write_text(f"{self.picture.title}: {count}")

    def summarise(self, stored):
        return {"highest": float(stored.select("runs", "start_height").numpy()["start_height"][-1])}

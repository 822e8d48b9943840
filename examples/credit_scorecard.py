"""A credit scorecard on made-up applicants, with named constraints."""

from pathlib import Path

import numpy as np
import pandas as pd

import dualgap as dg
from dualgap import plot

random, n = np.random.default_rng(0), 5000
job = random.choice(["full_time", "part_time", "freelance"], n)
applicants = pd.DataFrame({
    "income": random.lognormal(3.6, 0.4, n),
    "late_payments": random.poisson(0.6, n),
    "part_time": job == "part_time",
    "freelance": job == "freelance",
})  # fmt: skip
defaulted = random.logistic(size=n) < applicants.to_numpy(float) @ [-0.03, 0.8, 0.6, 0.2] - 1


def rules(w, b):
    return {"income lowers risk": w["income"] <= 0, "ordered": w["part_time"] <= w["freelance"]}


problem = dg.Logistic(applicants, defaulted, constraints=rules)
solution = dg.solve(problem)
print(solution)
print(solution.summary().round(4).to_string())

Path("figures").mkdir(exist_ok=True)
plot.save(plot.path(dg.path(problem, np.geomspace(1e-4, 10, 15))), "figures/path.png")

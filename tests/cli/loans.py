"""A small clean table."""

import numpy as np
import pandas as pd

from tests.samples import blobs

X, y = blobs(60, 3)
TABLE = pd.DataFrame(X.round(2), columns=["age", "pay", "debt"]).assign(
    city=["Oslo", "Lima", "Pune", "Lima"] * 15, result=np.where(y > 0, "yes", "no")
)
CSV = TABLE.to_csv(index=False)

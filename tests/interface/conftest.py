import numpy as np
import pandas as pd
import pytest

import svm_core


@pytest.fixture(scope="package")
def customers():
    """A column of each type, an index that repeats itself, and a target that follows two of the columns."""
    rng, count = np.random.default_rng(0), 90
    spend, plan = rng.normal(50, 10, count).round(2), rng.choice(["basic", "plus", "max"], count)
    columns = {
        "id": pd.array([f"c{number:05}" for number in rng.permutation(10_000)[:count]]),
        "spend": spend,
        "plan": pd.Categorical(plan),
        "calls": pd.array(np.where(rng.random(count) < 0.1, None, rng.integers(0, 9, count)), "Int32"),
        "paper": rng.random(count) < 0.5,
        "since": pd.Timestamp("2020-01-01", tz="Europe/Paris") + pd.to_timedelta(rng.integers(0, 900, count), "D"),
        "churn": np.where(spend + 15 * (plan == "basic") > 55, "yes", "no"),
    }
    return pd.DataFrame(columns).set_axis(pd.Index(rng.integers(0, 40, count), name="branch"))


@pytest.fixture(scope="package")
def model(customers):
    return svm_core.train(customers, target="churn", cv=3, probability=True, kernel="linear")


@pytest.fixture(scope="package")
def points():
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(60, 3))
    return rows, (rows[:, 0] + rows[:, 1] > 0).astype(int)

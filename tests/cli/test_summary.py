"""`dualgap summary`, against statsmodels on the same file."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from tests.cli.loans import TABLE

ROWS = pd.concat([TABLE, TABLE.assign(result=np.roll(TABLE.result, 1))], ignore_index=True)


@pytest.mark.parametrize("options", ["", "--standardize"])
def test_the_table_is_in_the_files_units_with_a_reference_level(run, facts, options):
    ROWS.to_csv("rows.csv", index=False)
    facts(f"solve rows.csv --model logistic -C inf --out m {options}")
    numbered = ROWS.assign(result=1 * (ROWS.result == "yes"))
    peer = smf.logit("result ~ age + pay + debt + city", numbered).fit(disp=0)
    order = ["age", "pay", "debt", "city[T.Oslo]", "city[T.Pune]", "Intercept"]
    found = facts("summary m")
    table = pd.DataFrame(found["terms"])
    assert list(table.term[3:]) == ["city=Oslo", "city=Pune", "intercept"]
    assert_allclose(table.coef, peer.params[order], rtol=1e-6)
    assert_allclose(table.std_err, peer.bse[order], rtol=1e-6)
    assert found["aic"] == pytest.approx(peer.aic)
    assert "Reference levels: city=Lima" in run("summary m")[1]
    code, _, errors = run("predict m rows.csv --out p.csv")
    assert code == 0 and "unseen" not in errors and run("verify m rows.csv")[0] == 0
    assert_allclose(pd.read_csv("p.csv")["p(yes)"], peer.predict(numbered), rtol=1e-6)


def test_many_classes_weights_and_other_models(facts, refusal):
    ROWS.assign(n=1 + np.arange(len(ROWS)) % 3).to_csv("rows.csv", index=False)
    facts("solve rows.csv --model logistic -C inf --label city --weights n --out m")
    assert "--weights counts" in refusal("summary m")
    terms = facts("summary m --weights counts --reference Oslo")["terms"]
    assert {term["class"] for term in terms} == {"Lima", "Pune"}
    facts("solve data.csv --model soft --out svm")
    assert "--model logistic" in refusal("summary svm")

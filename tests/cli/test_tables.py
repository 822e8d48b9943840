"""Tables as people save them are read as the clean one is, or refused with the cause."""

import bz2
import gzip
import io
import lzma
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import dualgap as dg
from dualgap.cli import reading
from dualgap.cli.source import Source
from tests.cli.loans import CSV, TABLE

HEADERLESS = TABLE.to_csv(index=False, header=False)
SEMICOLONS = TABLE.to_csv(index=False, sep=";", decimal=",")
NUMBERS = TABLE[["age", "pay", "debt"]]


def read(path, **options):
    rows = reading.read_training(Source(Path(path), **options))
    return np.asarray(rows.encoding.apply(rows.features)), rows.y


def with_column(name, values, **options):
    return TABLE.assign(**{name: np.resize(values, 60)}).to_csv(index=False, **options)


SAME = {
    "mark and CRLF": ("\ufeff" + CSV.replace("\n", "\r\n"), {}),
    "CR": (CSV.replace("\n", "\r"), {}),
    "semicolons": (SEMICOLONS, {}),
    "tabs": (TABLE.to_csv(index=False, sep="\t"), {}),
    "spaces": (CSV.replace(",", " , "), {}),
    "space before quote": (CSV.replace(",Oslo", ', "Oslo"'), {}),
    "blank rows": (CSV.replace("\n", "\n\n,,,,\n \n", 3), {}),
    "trailing separator": (CSV.replace("\n", ",\n"), {}),
    "case": (CSV.replace("yes", "YES", 3).replace("Oslo", "oslo", 1), {}),
    "full stop and width": (CSV.replace("yes", "yes.", 1).replace("no", "ｎｏ", 1), {}),
    "minus sign": (CSV.replace("-", "\u2212"), {}),
    "title": ("Loans, 2024\n\n# exported\n" + CSV, {}),
    "padded title": ("Loans;;;;\n;;;;\n" + SEMICOLONS, {}),
    "skipped title": ("a,b,c,d,e\n" + CSV, {"skip_rows": 1}),
    "sep line": ("sep=:\n" + CSV.replace(",", ":"), {}),
    "long separator": (CSV.replace(",", "::"), {"sep": "::"}),
    "aligned": (TABLE.to_string(index=False), {"sep": " "}),
    "label in capitals": (CSV, {"label": "RESULT"}),
    "no header": (HEADERLESS, {"header": False}),
    "long cell": (with_column("note", ["a\n" * 70_000] + ["b"] * 59), {"drop": ["note"]}),
}


@pytest.mark.parametrize("case", SAME)
def test_what_is_not_ambiguous_is_read(tmp_path, case):
    text, options = SAME[case]
    (path := tmp_path / "saved.txt.gz").write_bytes(gzip.compress(text.encode()))
    X, y = read(path, **options)
    assert_array_equal(X, pd.get_dummies(TABLE.drop(columns="result"), dtype=float))
    assert list(y) == list(TABLE.result)


@pytest.mark.parametrize(
    ("cells", "sep", "options", "values"),
    [
        (["1.200", "2,5"], ";", {}, [1200, 2.5]),
        (["1.200", "2.500"], ";", {"decimal": ","}, [1200, 2500]),
        (["1.200", "2.500"], ",", {}, [1.2, 2.5]),
        (["1,200", "0.5"], ",", {}, [1200, 0.5]),
        (["1\u00a0234,5", "+７"], "\t", {}, [1234.5, 7]),
        (["1 234,567", "2"], ";", {}, [1234.567, 2]),
        (["TRUE", "false"], ",", {}, [1, 0]),
        (["01", "12"], ",", {"numeric": ["x"]}, [1, 12]),
        (["0.00000000001234567891234", str(2**70)], ",", {}, [1.234567891234e-11, 2.0**70]),
    ],
)
def test_numbers(tmp_path, cells, sep, options, values):
    pd.DataFrame({"x": cells, "y": [0, 1]}).to_csv(tmp_path / "t.csv", sep=sep, index=False)
    assert list(read(tmp_path / "t.csv", **options)[0][:, 0]) == values


REFUSED = {
    "no header": (HEADERLESS, "--no-header"),
    "no header over text": (TABLE.iloc[:, 3:].to_csv(index=False, header=False), "--no-header"),
    "row numbers": (TABLE.to_csv(), "--drop 'Unnamed: 0'"),
    "header lacks a name": (TABLE.to_csv(index_label=False), "line 1"),
    "repeated name": (CSV.replace("pay", "age"), "repeats the name 'age'"),
    "word": (CSV + "1,n/a,1,Oslo,no\n", "'pay', data row 61, holds 'n/a'"),
    "infinity": (CSV + "1,inf,1,Oslo,no\n", "'pay', data row 61, holds 'inf'"),
    "empty cell": (CSV + "1,,1,Oslo,no\n", "'pay', data row 61, is empty"),
    "long row": ("Loans\n\n" + CSV + "\n1,1,1,1,Oslo,no\n", "line 65"),
    "open quote": (CSV.replace(",no\n", ',"no\n', 1), "never closed"),
    "mostly missing": (with_column("pay", ["unsure"] * 9 + ["1.5", "2.5"]), "holds 'unsure'"),
    "units": (with_column("pay", ["1 kg", "2 kg"]), "holds '1 kg'"),
    "two marks": (with_column("pay", ["1,5", "2,5"]), "holds '1,5'"),
    "thousands or decimals": ("x;y\n999;a\n1.200;b\n", "--decimal"),
    "quoted thousands": ('x,y\n999,a\n"1,200",b\n', "--decimal"),
    "postcodes": (with_column("city", ["10001", "02134"]), "--categorical 'city'"),
    "identifiers": (with_column("city", [f"id{k}" for k in range(60)]), "--drop"),
    "missing label": (with_column("result", ["yes", "no", "NA"]), "data row 3, holds 'NA'"),
    "cut short": (CSV + "1,1,1,Oslo,ye", "data row 61, holds 'ye'"),
    "one class": (with_column("batch", ["a"]), "'batch' has only one class"),
    "measurement": (with_column("result", [0.5, 1.5, 2.25]), "--label"),
    "spaces": (TABLE.to_string(index=False), "--sep"),
    "header only": ("a,b,y\n", "no rows"),
    "nothing": ("", "empty"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_is_ambiguous_is_refused(refusal, case):
    text, message = REFUSED[case]
    Path("saved.csv").write_text(text)
    assert message in refusal("solve saved.csv --model soft")


@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_damaged_archives_are_named(refusal, suffix, codec):
    packed = codec.compress(CSV.encode())
    for damaged in (packed[:-20], packed[:40] + bytes(20) + packed[60:], CSV.encode()):
        Path(f"t.csv.{suffix}").write_bytes(damaged)
        assert f"t.csv.{suffix} is damaged" in refusal(f"solve t.csv.{suffix} --model soft")


@pytest.mark.parametrize(
    ("written", "options", "classes"),
    [
        (["01", "02"], "", ["01", "02"]),
        (["1.1", "1.10", "1.2"], "", ["1.1", "1.10", "1.2"]),
        (["-1", "+1", "1"], "", [-1, 1]),
        (["False", "TRUE"], "", [False, True]),
        ([str(2**70), str(2**70 + 1)], "", [str(2**70), str(2**70 + 1)]),
        (["0", "1"], "--categorical result", ["0", "1"]),
        (["EU", "NA", "SA"], "--categorical result", ["EU", "NA", "SA"]),
    ],
)
def test_labels_keep_their_meaning(run, facts, written, options, classes):
    table = TABLE.assign(result=np.resize(written, 60))
    table["age"] = np.resize(30 * np.arange(len(written)), 60)  # so that every row can be right
    Path("t.csv").write_text(table.to_csv(index=False) + ",,,,\n")
    assert repr(facts(f"solve t.csv --model logistic --out m {options}")["classes"]) == repr(
        classes
    )
    assert facts("predict m t.csv")["accuracy"] == 1
    assert run("verify m t.csv")[0] == 0


def test_unknown_labels_are_reported(run):
    run("solve data.csv --model soft --out m")
    Path("new.csv").write_text(with_column("result", ["Y", "N"]))
    code, _, errors = run("predict m new.csv")
    assert code == 0 and "not among the model's classes" in errors and "%" not in errors


def test_a_column_keeps_the_type_that_training_gave_it(facts):
    Path("t.csv").write_text(with_column("city", ["01", "x", "y", "z"]).replace("city", "city "))
    assert "city=01" in facts("solve t.csv --model logistic --out m")["columns"]
    Path("new.csv").write_text(with_column("city", ["01"]))
    expected = dg.load("m").predict(TABLE.assign(city="01"))
    assert facts("predict m new.csv")["labels"] == list(expected)


def test_the_decimal_mark_is_saved_if_it_was_seen(facts, refusal):
    Path("t.csv").write_text("x;y\n0,5;low\n3;low\n2.000;high\n3.000;high\n")
    facts("solve t.csv --model soft --out m")
    Path("new.csv").write_text("x;y\n2.500;high\n")
    assert facts("predict m new.csv")["labels"] == ["high"]
    Path("t.csv").write_text("x;y\n3;low\n2000;high\n")
    facts("solve t.csv --model soft --out m")
    assert "--decimal" in refusal("predict m new.csv")


def test_columns_without_names_are_never_shifted(facts, refusal):
    table = TABLE.assign(id=range(60))[["result", "age", "pay", "debt", "id"]]

    def write(name, columns):
        table[columns.split()].to_csv(name, index=False, header=False)

    write("t.csv", "result age pay debt")
    facts("solve t.csv --model logistic --no-header --label column1 --out m")
    expected = facts("predict m t.csv --no-header")["labels"]
    write("bare.csv", "age pay debt")
    assert facts("predict m bare.csv --no-header")["labels"] == expected
    write("swapped.csv", "id age pay debt")
    assert "shifted" in refusal("predict m swapped.csv --no-header")
    write("wide.csv", "id result age pay debt")
    assert "--drop" in refusal("predict m wide.csv --no-header")
    assert facts("predict m wide.csv --no-header --drop column1")["labels"] == expected


def test_a_model_from_arrays_never_takes_the_label_as_a_feature(facts, refusal):
    model = dg.solve(dg.Logistic(NUMBERS.to_numpy(), TABLE.result == "yes", C=1))
    model.save("m")
    NUMBERS.assign(y=TABLE.result == "yes")[["y", *NUMBERS]].to_csv("t.csv", index=False)
    assert facts("predict m t.csv --label y")["labels"] == list(model.predict(NUMBERS.to_numpy()))
    assert "--label" in refusal("predict m t.csv")


def test_pipes_are_read_whole(facts, monkeypatch):
    expected = pytest.approx(facts("solve data.csv --model soft")["objective"])
    reader, writer = os.pipe()
    with open(writer, "w") as pipe:
        pipe.write(CSV)
    with open(reader):
        assert facts(f"solve /dev/fd/{reader} --model soft")["objective"] == expected
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CSV.encode())))
    assert facts("solve - --model soft")["objective"] == expected


def test_parquet(facts, refusal):
    table = TABLE.assign(city=pd.Categorical(np.resize(["1", "2"], 60)), blob=b"\xff")
    Path("t.parquet.gz").write_bytes(
        gzip.compress(table.sample(frac=1, random_state=0).to_parquet())
    )
    fit = facts("solve t.parquet.gz --model soft --drop blob")
    assert fit["columns"] == ["age", "pay", "debt", "city=1", "city=2"]
    assert "'blob' holds" in refusal("solve t.parquet.gz --model soft --label result")
    Path("t.parquet").write_bytes(b"PAR1" + bytes(40) + table.to_parquet()[44:])
    assert "t.parquet is damaged" in refusal("solve t.parquet --model soft --drop blob")

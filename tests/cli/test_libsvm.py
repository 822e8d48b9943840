"""LIBSVM text: its index base, its width, and its faults."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dualgap as dg
from dualgap.cli import reading
from dualgap.cli.source import Source


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 0:2 1:7\n-1 0:4\n", [[2, 7], [4, 0]]),
        ("# title\n1 qid:3 1:2 2:7 # remark\n-1 qid:3 1:4\n", [[2, 7], [4, 0]]),
        ("-1\r\n\r\n+1 1:2 2:7\r\n", [[0, 0], [2, 7]]),
        ("\ufeff1 1:2 2:7\n-1 1:4\n", [[2, 7], [4, 0]]),
    ],
    ids=["zero-based", "comments", "empty row", "mark"],
)
def test_files_as_people_save_them(text, expected, tmp_path):
    (path := tmp_path / "data").write_bytes(text.encode())
    assert_array_equal(reading.read_training(Source(path)).features.toarray(), expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2:7 1:2", "line 3.*sorted and unique"),
        ("1 1:2 1:7", "line 3.*sorted and unique"),
        ("1 1:nan", "line 3.*NaN"),
        ("1,7 1:2", "line 3.*one numeric label"),
        ("1 3000000000:1", "line 3.*2³¹"),
        ("1 2000000000:1", "The limit is 16,777,216 columns"),
    ],
)
def test_faults_are_located(line, message, tmp_path):
    (path := tmp_path / "data.svm").write_text(f"1 1:1\n-1 2:1\n{line}\n1 1:3\n-1 2:2\n")
    with pytest.raises(ValueError, match=message):
        reading.read_training(Source(path))


def test_serial_numbers_are_not_a_feature(refusal):
    Path("k.svm").write_text("1 0:1 1:1\n-1 0:2 2:1\n1 0:3 3:1\n")
    assert "serial" in refusal("solve k.svm --model soft")


def test_the_index_base_and_width_are_saved(facts):
    Path("train").write_text("1 0:3 2:5\n-1 0:1\n")
    facts("solve train --model hard --out m")
    for text in ("1 1:9\n1 2:9 7:1\n", "1:9\n2:9 7:1\n"):
        Path("new").write_text(text)
        predicted = facts("predict m new")
        assert predicted["labels"] == [-1, 1]
    assert "accuracy" not in predicted


def test_the_index_base_is_not_guessed_for_a_model_from_python(facts, refusal):
    X = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 1.0]])
    dg.solve(dg.HardMarginSVM(X, [1, -1, -1])).save("m")
    Path("new.svm").write_text("1 1:1\n")
    assert "--index-base" in refusal("predict m new.svm")
    assert facts("predict m new.svm --index-base 0")["labels"] == [1]
    assert facts("predict m new.svm --index-base 1")["labels"] == [-1]


def test_a_stray_label_is_questioned(facts, refusal):
    Path("t.svm").write_text("1 1:1\n-1 2:1\n" * 20 + "11 1:1\n")
    assert "row 41 has the label 11" in refusal("solve t.svm --model logistic")
    assert facts("solve t.svm --model logistic --categorical label")["classes"] == [-1, 1, 11]

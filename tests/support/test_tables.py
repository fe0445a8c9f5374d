import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from taming.errors import InputError
from taming.support.tables import write_csv


def written(folder, table):
    write_csv(folder / "table.csv", table)
    with (folder / "table.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@given(st.lists(st.floats()))
def test_floats_come_back_to_the_bit(tmp_path_factory, values):
    rows = written(tmp_path_factory.mktemp("csv"), {"x": np.array(values, float)})

    assert [repr(float(cell or "nan")) for (cell,) in rows[1:]] == list(map(repr, values))


def test_text_comes_back_and_numbers_keep_their_sign(tmp_path):
    text = ['a "b", c', "two\r\nlines", "θ;φ", ""]

    rows = written(tmp_path, {"a,b": text, "n": [-1, np.float64(-0.5), None, True]})

    assert rows == [["a,b", "n"], *map(list, zip(text, ["-1", "-0.5", "", "True"], strict=True))]


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t1", "\r1"])
def test_no_header_or_cell_is_a_formula(tmp_path, formula):
    assert written(tmp_path, {formula: np.array([formula])}) == [["'" + formula]] * 2


def test_batches_share_one_header(tmp_path):
    rows = written(tmp_path, ({"n": np.arange(i, i + 12_000)} for i in (0, 12_000)))

    assert rows == [["n"], *([str(n)] for n in range(24_000))]


def test_a_failure_leaves_the_old_file_and_no_other(tmp_path):
    written(tmp_path, {"old": [1]})

    with pytest.raises(ValueError, match="shorter"):
        write_csv(tmp_path / "table.csv", {"a": [1, 2], "b": [1]})

    assert [path.read_text() for path in tmp_path.iterdir()] == ["old\n1\n"]
    for path in (tmp_path, tmp_path / "table.csv" / "inner.csv"):
        with pytest.raises(InputError, match="Cannot write"):
            write_csv(path, {"a": [1]})

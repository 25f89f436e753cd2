import csv

import pytest

from calotte import InputError
from calotte.writers.records import RecordWriter


def test_csv_keeps_formulas_as_text(tmp_path):
    with RecordWriter(tmp_path / "a.csv", ["name", "x"]) as writer:
        writer.write_record({"name": '=1+1,"a"', "x": -1.5})
    rows = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    assert list(rows) == [["name", "x"], ['\'=1+1,"a"', "-1.5"]]


def test_failure_before_the_first_record_keeps_the_previous_output(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text("previous")
    with pytest.raises(InputError, match="bad frame"), RecordWriter(path, []):
        raise InputError("bad frame")
    assert path.read_text() == "previous"

import pytest

from calotte import InputError
from calotte.sources.readers.ground_truth import read_crossings, read_labels


@pytest.mark.parametrize("frame_cell", ["", "n/a", "NA", "-", "#N/A"])
@pytest.mark.parametrize(
    ("read_file", "template"),
    [
        (read_crossings, "frame,direction\n{},in\n5,out\n"),
        (read_labels, "frame,u,v,z,required\n{},,,,yes\n5,1,2,3,1\n"),
    ],
)
def test_first_row_without_a_frame_is_rejected(tmp_path, read_file, template, frame_cell):
    (tmp_path / "truth.csv").write_text(template.format(frame_cell))
    with pytest.raises(InputError, match="line 2: "):
        read_file(tmp_path / "truth.csv")


def test_row_of_units_is_skipped(tmp_path):
    (tmp_path / "labels.csv").write_text("frame,u,v,z\n\n,px,px,[m]\n5,1,2,3\n")
    assert read_labels(tmp_path / "labels.csv")[5].tolist() == [[1, 2, 3, 1]]


def test_no_break_space_separates_words_and_groups_digits(tmp_path):
    (tmp_path / "crossings.csv").write_text("frame;direction;line\n1\u00a0250;in;front\u00a0door\n", encoding="utf-8")
    assert read_crossings(tmp_path / "crossings.csv") == [(1250, "in", "front door")]

"""Text clouds in the layouts and number formats of spreadsheets and scanners."""

import numpy as np
import pytest

from calotte import InputError


@pytest.mark.parametrize(
    "text",
    [
        "Scan of 3 May\n\nz;Y;x\n3;-2,25;1.200,5\n;;\n",
        '"","x (m)","y (m)","z (m)"\r"1","1,200.5","\N{MINUS SIGN}2.25","3"\r',
        "//X Y Z R\n1200.5  -2.25\t3 255\n",
        "1\n1200,5 -2,25 3 17\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_layout_and_encoding_do_not_change_the_points(read_frames, text, encoding):
    assert np.array_equal(read_frames(text.encode(encoding)), [[[1200.5, -2.25, 3]]])


@pytest.mark.parametrize(
    ("file_bytes", "message"),
    [
        (b"x;y;z\n1,234;2;3\n", "line 2: '1,234' may have a decimal comma or a thousands comma"),
        (b"x,y,z\n1,2,3\n4,five,6\n", "line 3: 'five' is not a number"),
        (b"a,b,c,d\n1,2,3,4\n", "needs x, y and z"),
    ],
)
def test_ambiguous_or_invalid_table_is_rejected(read_frames, file_bytes, message):
    with pytest.raises(InputError, match=message):
        read_frames(file_bytes)


def test_error_in_a_later_block_names_its_line(read_frames):
    with pytest.raises(InputError, match="line 5002: 'five'"):
        read_frames(b"x,y,z\n" + b"1,2,3\n" * 5000 + b"4,five,6\n")


def test_column_of_point_ids_is_skipped(read_frames):
    points = np.random.default_rng(0).normal(size=(5, 3)).round(3)
    text = "".join(f"{1001 + index**2} {x} {y} {z}\n" for index, (x, y, z) in enumerate(points))
    assert np.array_equal(read_frames(text.encode()), [points])


def test_empty_cell_leaves_integer_depth_in_millimeters(read_frames):
    (depth,) = read_frames((b"1500," * 20 + b"," + b"1500," * 19 + b"1500\n") * 8)
    assert depth.dtype.kind == "i"
    assert depth[0, 19:22].tolist() == [1500, 0, 1500]

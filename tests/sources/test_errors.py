"""A decoder's failure is reported as a corrupt file, and a programming error is not."""

import pytest

from calotte.sources.errors import BadFrameError, translate_read_errors
from calotte.sources.readers import pgm

VALID_PGM = b"P5 8 8 65535\n" + bytes(128)


def test_name_error_in_a_reader_propagates(read_frames, monkeypatch):
    monkeypatch.delattr(pgm, "check_frame_size")
    with pytest.raises(NameError):
        read_frames(VALID_PGM)


@pytest.mark.parametrize(("name", "error_type"), [("check_frame_size", TypeError), ("OpenedFile", AttributeError)])
def test_type_or_attribute_error_in_a_reader_propagates(read_frames, monkeypatch, name, error_type):
    monkeypatch.setattr(pgm, name, None)
    with pytest.raises(error_type):
        read_frames(VALID_PGM)


@pytest.mark.parametrize("error_type", [ValueError, TypeError, AttributeError, AssertionError, UnboundLocalError])
def test_error_raised_outside_calotte_is_reported_as_a_corrupt_file(error_type):
    message = r"^a\.tif: corrupt or truncated file: invalid tag\. Copy or record it again\.$"
    with pytest.raises(BadFrameError, match=message), translate_read_errors("a.tif"):
        raise error_type("invalid tag")

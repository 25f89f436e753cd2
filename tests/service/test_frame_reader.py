import numpy as np
import pytest
from running import wait_until

from calotte import Frame
from calotte.errors import InputError
from calotte.service.workers.frame_reader import FrameReader
from calotte.sources.drivers.live import Connection, LiveSource, SensorLostError

FRAME = Frame(np.zeros((8, 8), np.uint16), time=0.0)


@pytest.mark.parametrize("error_type", [SensorLostError, OSError, RuntimeError])
def test_reader_records_the_error_and_reconnects(error_type):
    def iter_frames():
        yield FRAME
        raise error_type("The cable is unplugged.")

    reader = FrameReader(LiveSource("test sensor", lambda: Connection(None, iter_frames())))
    reader.start()
    wait_until(lambda: "cable is unplugged" in reader.last_error and reader.received_count >= 2)
    reader.stop()
    assert reader.pop_frame(timeout_s=0).frame.data.shape == (8, 8)


def test_reader_stops_when_the_source_ends():
    reader = FrameReader(LiveSource("test recording", lambda: Connection(None, iter([FRAME]))))
    reader.start()
    wait_until(lambda: reader.is_stopping)
    assert reader.last_error == "the source has ended."
    assert reader.received_count == 1
    assert reader.fatal_error is None


def test_fatal_failure_is_not_retried_or_logged(caplog):
    def iter_frames():
        yield FRAME
        raise OSError("Input/output error")

    reader = FrameReader(LiveSource("standard input", lambda: Connection(None, iter_frames())), is_failure_fatal=True)
    reader.start()
    wait_until(lambda: reader.is_stopping)
    assert str(reader.fatal_error).startswith("standard input: Input/output error. Check")
    assert not caplog.records


def test_permanent_failure_of_any_source_is_fatal():
    def open_connection():
        raise InputError("the intrinsics are invalid.")

    reader = FrameReader(LiveSource("test sensor", open_connection))
    reader.start()
    wait_until(lambda: reader.is_stopping)
    assert str(reader.fatal_error) == "the intrinsics are invalid."

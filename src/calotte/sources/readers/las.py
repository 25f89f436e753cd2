"""LAS and LAZ. Coordinates stay in the file's unit."""

from pathlib import Path

import numpy as np

from calotte.errors import import_extra
from calotte.geometry.frame import Frame
from calotte.sources.options import SourceOptions
from calotte.sources.readers.base import OpenedFile, check_payload_size, check_point_count

_CHUNK_POINTS = 1 << 20
_VLR_COUNT_OFFSET = 100  # of the uint32 count of variable-length records, in every LAS version
_VLR_HEADER_BYTES = 54


def read_las(path: Path, options: SourceOptions) -> OpenedFile:
    laspy = import_extra("laspy", "las")
    # laspy reads as many records as the header states, even past the end of the file. Extended records are not needed.
    vlr_count = np.fromfile(path, "<u4", 1, offset=_VLR_COUNT_OFFSET).item()
    check_payload_size(vlr_count * _VLR_HEADER_BYTES, path.stat().st_size)
    with laspy.open(path, read_evlrs=False) as file:
        header = file.header
        check_point_count(header.point_count)
        if not header.are_points_compressed:
            payload_bytes = path.stat().st_size - header.offset_to_point_data
            check_payload_size(header.point_count * header.point_format.size, payload_bytes)
        chunks = [
            np.column_stack([chunk.x, chunk.y, chunk.z])[np.asarray(chunk.withheld) == 0]
            for chunk in file.chunk_iterator(_CHUNK_POINTS)
        ]
    return OpenedFile.from_frame(Frame(np.vstack([np.empty((0, 3)), *chunks])))

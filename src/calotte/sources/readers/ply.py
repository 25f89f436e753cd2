"""The vertices of a PLY file."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from calotte.geometry.frame import Frame
from calotte.sources.errors import CorruptFileError
from calotte.sources.options import SourceOptions
from calotte.sources.readers.base import OpenedFile, check_payload_size, check_point_count
from calotte.sources.readers.point_fields import (
    extract_xyz,
    find_xyz_indices,
    parse_dtype,
    read_ascii_xyz,
    read_header_lines,
    read_payload,
)

_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
# The other type names, such as "float32", are also NumPy's.
_C_TYPE_CODES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}


class _Property(NamedTuple):
    name: str
    dtype: np.dtype  # of the value, or of a list's length
    item_dtype: np.dtype | None = None  # of a list's items

    @property
    def is_list(self) -> bool:
        return self.item_dtype is not None


@dataclass
class _Element:
    name: str
    row_count: int
    properties: list[_Property] = field(default_factory=list)

    @property
    def has_lists(self) -> bool:
        return any(prop.is_list for prop in self.properties)

    @property
    def property_sizes(self) -> list[int]:
        """The size of each property in bytes, without list items."""
        return [prop.dtype.itemsize for prop in self.properties]


def read_ply(path: Path, options: SourceOptions) -> OpenedFile:
    with path.open("rb") as file:
        header = read_header_lines(file, "end_header")
        encoding = next((tokens[1] for tokens in header if tokens[0] == "format"), None)
        if encoding not in _BYTE_ORDERS:
            raise CorruptFileError.from_reason("the header has no known format line")
        is_ascii = encoding == "ascii"
        for element in _parse_elements(header, _BYTE_ORDERS[encoding]):
            check_point_count(element.row_count)
            if element.name == "vertex":
                points = _read_vertices(file, element, is_ascii)
                break
            if element.properties:
                check_payload_size(element.row_count, path.stat().st_size)  # A row takes at least one byte.
                _skip_element(file, element, is_ascii)
        else:
            raise CorruptFileError.from_reason("the header has no vertex element")
    width = next((int(tokens[2]) for tokens in header if tokens[:2] == ["obj_info", "num_cols"]), 0)
    is_organized = 1 < width < len(points) and len(points) % width == 0
    return OpenedFile.from_frame(Frame(points.reshape(-1, width, 3) if is_organized else points))


def _parse_elements(header: list[list[str]], byte_order: str) -> list[_Element]:
    elements: list[_Element] = []
    for keyword, *arguments in header:
        if keyword == "element":
            elements.append(_Element(arguments[0], int(arguments[1])))
        elif keyword == "property":
            elements[-1].properties.append(_parse_property(arguments, byte_order))
    return elements


def _parse_property(arguments: list[str], byte_order: str) -> _Property:
    """Parse "TYPE NAME" or "list LENGTH_TYPE ITEM_TYPE NAME"."""
    *type_names, name = arguments
    dtypes = [parse_dtype(_C_TYPE_CODES.get(token, token), byte_order) for token in type_names if token != "list"]
    if not dtypes:
        raise CorruptFileError.from_reason(f"the property {name} has no type")
    return _Property(name, *dtypes[:2])


def _read_vertices(file: BinaryIO, element: _Element, is_ascii: bool) -> np.ndarray:
    xyz_indices = find_xyz_indices([prop.name for prop in element.properties])
    if any(prop.is_list for prop in element.properties[: max(xyz_indices) + 1]):
        raise CorruptFileError.from_reason("a list property precedes x, y and z")
    if is_ascii:
        return read_ascii_xyz(file, element.row_count, xyz_indices)
    sizes = element.property_sizes
    if element.has_lists:
        data = np.frombuffer(b"".join(_read_binary_row(file, element) for _ in range(element.row_count)), np.uint8)
    else:
        data = read_payload(file, element.row_count * sum(sizes))
    offsets = [sum(sizes[:index]) for index in xyz_indices]
    dtypes = [element.properties[index].dtype for index in xyz_indices]
    return extract_xyz(data, offsets, dtypes, (element.row_count,), (sum(sizes),))


def _read_binary_row(file: BinaryIO, element: _Element) -> bytes:
    """Return the next row without its list items."""
    row = b""
    for _, dtype, item_dtype in element.properties:
        value = file.read(dtype.itemsize)
        check_payload_size(dtype.itemsize, len(value))
        if item_dtype is not None:
            item_count = max(int(np.frombuffer(value, dtype)[0]), 0)
            file.seek(item_count * item_dtype.itemsize, os.SEEK_CUR)
        row += value
    return row


def _skip_element(file: BinaryIO, element: _Element, is_ascii: bool) -> None:
    if is_ascii:
        for _ in range(element.row_count):
            file.readline()
    elif element.has_lists:
        for _ in range(element.row_count):
            _read_binary_row(file, element)
    else:
        file.seek(element.row_count * sum(element.property_sizes), os.SEEK_CUR)

"""The site file: the configuration of one sensor and its floor plan."""

import difflib
import re
import tomllib
from collections.abc import Iterable
from copy import replace
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, Self

import msgspec
import numpy as np

from calotte.config.calendar import Calendar
from calotte.config.settings import CountSettings, FastSettings, PaperSettings
from calotte.errors import InputError, prefix_errors
from calotte.geometry.camera import Camera
from calotte.geometry.mount import Mount
from calotte.geometry.regions import Area, Line, PointTransform, Region
from calotte.geometry.validation import ValidatedStruct

MAX_REGION_COUNT = 100  # of each kind


class HasCenter(Protocol):
    @property
    def center(self) -> np.ndarray:
        """The position (3,) in the floor frame."""


class Site(ValidatedStruct, frozen=True):
    """The tables of a site file. Each is optional."""

    camera: Camera = Camera()
    mount: Mount | None = None
    lines: tuple[Line, ...] = msgspec.field(default=(), name="line")
    zones: tuple[Area, ...] = msgspec.field(default=(), name="zone")
    masks: tuple[Area, ...] = msgspec.field(default=(), name="mask")
    count: CountSettings = CountSettings()
    service: Calendar = Calendar()
    fast: FastSettings = FastSettings()
    paper: PaperSettings = PaperSettings()

    def __post_init__(self) -> None:
        if max(len(self.lines), len(self.zones), len(self.masks)) > MAX_REGION_COUNT:
            raise InputError(f"too many lines, zones or masks: define at most {MAX_REGION_COUNT} of each")
        region_keys = self.region_keys
        for kind, name in region_keys:
            if region_keys.count((kind, name)) > 1:
                raise InputError(f"there is more than one {kind} named {name!r}: give each a unique name")
        id_keys = [("line", line.stable_id) for line in self.lines] + [("zone", zone.stable_id) for zone in self.zones]
        for kind, stable_id in id_keys:
            if id_keys.count((kind, stable_id)) > 1:
                raise InputError(
                    f"more than one {kind} has the id {stable_id!r}, which defaults to the name: "
                    f"give the newer {kind} another id"
                )

    @property
    def region_keys(self) -> list[tuple[str, str]]:
        """The kind and the name of each line and zone."""
        return [("line", line.name) for line in self.lines] + [("zone", zone.name) for zone in self.zones]

    @property
    def regions(self) -> tuple[Region, ...]:
        """The lines, the zones and the masks."""
        return (*self.lines, *self.zones, *self.masks)

    def find_mask(self, center: np.ndarray) -> Area | None:
        """Return the first mask that contains `center`, a point in the floor frame, or None."""
        return next((mask for mask in self.masks if mask.contains_point(*center[:2].tolist())), None)

    def remove_masked[T: HasCenter](self, heads: Iterable[T]) -> list[T]:
        """Return the `heads` whose center is outside every mask."""
        if not self.masks:
            return list(heads)
        return [head for head in heads if self.find_mask(head.center) is None]

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a site file. Raise `InputError` for an unknown key or an invalid value."""
        with prefix_errors(path):
            try:
                tables = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
            except OSError as error:
                raise InputError(f"cannot read the site file ({error.strerror}). Check the path.") from error
            except UnicodeDecodeError as error:
                raise InputError("the site file is not UTF-8 text. Save it as UTF-8.") from error
            except tomllib.TOMLDecodeError as error:
                raise InputError(
                    f"not valid TOML: {error}. Write each setting as key = value, with a point in decimals "
                    'and straight "quotes" around names.'
                ) from error
            return cls.from_tables(tables)

    @classmethod
    def from_tables(cls, tables: dict[str, Any]) -> Self:
        """Build a site from the nested dictionaries of a site file."""
        try:
            return msgspec.convert(tables, cls, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(_format_validation_error(str(error))) from error

    def replace_mount(self, mount: Mount) -> Site:
        """Return a copy with a new `mount`, which inherits the current `yaw` unless it has one.

        If `Mount.is_sideways` changes, so do the floor's axes: the regions are rotated to keep their physical position.
        """
        if self.mount is None:
            return replace(self, mount=mount)
        if mount.yaw is None:
            mount = replace(mount, yaw=self.mount.yaw)
        if self.mount.is_sideways == mount.is_sideways:
            return replace(self, mount=mount)
        rotation = (self.mount.compute_floor_axes(mount.is_sideways) @ self.mount.rotation.T)[:2, :2]
        return replace(self, mount=mount).transform_regions(lambda points: points @ rotation.T)

    def transform_regions(self, transform: PointTransform) -> Site:
        """Return a copy with the points of each line, zone and mask mapped by `transform`."""
        return replace(
            self,
            lines=tuple(line.apply_transform(transform) for line in self.lines),
            zones=tuple(zone.apply_transform(transform) for zone in self.zones),
            masks=tuple(mask.apply_transform(transform) for mask in self.masks),
        )


_TABLE_TYPES: dict[str, type[ValidatedStruct]] = {
    "camera": Camera,
    "mount": Mount,
    "line": Line,
    "zone": Area,
    "mask": Area,
    "count": CountSettings,
    "service": Calendar,
    "fast": FastSettings,
    "paper": PaperSettings,
}


def _format_validation_error(message: str) -> str:
    """Rewrite a msgspec error message in terms of the site file's tables and keys."""
    cause, _, key_path = message.partition(" - at `$.")
    key_path = key_path.rstrip("`")
    if match := re.fullmatch(r"Object contains unknown field `(.*)`", cause, re.DOTALL):
        table_name = re.split(r"[.\[]", key_path)[0]
        description = _describe_unknown_key(match[1], table_name)
    elif match := re.fullmatch(r"Object missing required field `(.*)`", cause):
        description = f"{match[1]} is missing. Add it."
    elif cause.startswith("Expected"):
        description = f"{cause.replace(' | null', '').replace('`', '')}. Correct the value."
    else:
        description = f"{cause}."
    return f"in [{key_path}], {description}" if key_path else description


def _describe_unknown_key(key: str, table_name: str) -> str:
    valid_keys = _TABLE_TYPES.get(table_name, Site).__struct_encode_fields__
    if close_matches := difflib.get_close_matches(key.lower(), valid_keys, n=1):
        return f"unknown key {key!r}. Did you mean {close_matches[0]!r}?"
    return f"unknown key {key!r}. Use {', '.join(valid_keys)}."

"""Relates the lines and zones of a site to the stable IDs under which their history is stored."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from calotte.config.site import Site
from calotte.counting.events import RegionKey
from calotte.geometry.regions import Area, Line, Region


class StoredRegion(NamedTuple):
    """A row of the table `regions`."""

    kind: str
    id: str
    name: str
    path: str | None  # JSON
    is_entrance: bool


def encode_regions(site: Site) -> list[StoredRegion]:
    return [_encode_region(kind, region) for kind, region in _iter_regions(site)]


def map_stable_ids(site: Site) -> dict[RegionKey, str]:
    """Return the stable ID of each line and zone, by its kind and name."""
    return {(kind, region.name): region.stable_id for kind, region in _iter_regions(site)}


def adopt_stored_ids(site: Site, stored_regions: Sequence[StoredRegion]) -> Site:
    """Give each line and zone without an `id` that of the stored region it continues, as after a manual rename."""
    return replace(
        site,
        lines=_adopt_ids("line", site.lines, stored_regions),
        zones=_adopt_ids("zone", site.zones, stored_regions),
    )


def _adopt_ids[T: (Line, Area)](
    kind: str, regions: tuple[T, ...], stored_regions: Sequence[StoredRegion]
) -> tuple[T, ...]:
    ids_by_name = {region.name: region.id for region in regions if region.id}
    rows = [_encode_region(kind, region) for region in regions]
    # From the strongest evidence to the weakest. The path precedes the name, because names may have been swapped.
    for fields in (("path", "name"), ("path",), ("name",), ("id",)):
        unused_ids = {
            tuple(getattr(stored, field) for field in fields): stored.id
            for stored in stored_regions
            if stored.kind == kind and stored.id not in ids_by_name.values()
        }
        for row in rows:
            key = tuple(getattr(row, field) for field in fields)
            if row.name not in ids_by_name and key in unused_ids:
                ids_by_name[row.name] = unused_ids.pop(key)

    # A new region may have the former name of a renamed one, which is still that region's ID.
    stored_ids = {stored.id for stored in stored_regions if stored.kind == kind}
    for row in rows:
        stable_id = row.name
        while row.name not in ids_by_name and (stable_id in stored_ids or stable_id in ids_by_name.values()):
            stable_id += "+"
        ids_by_name.setdefault(row.name, stable_id)
    return tuple(
        region if ids_by_name[region.name] == region.stable_id else replace(region, id=ids_by_name[region.name])
        for region in regions
    )


def _iter_regions(site: Site) -> Iterator[tuple[str, Region]]:
    yield from (("line", line) for line in site.lines)
    yield from (("zone", zone) for zone in site.zones)


def _encode_region(kind: str, region: Region) -> StoredRegion:
    path = json.dumps([[float(x), float(y)] for x, y in region.path])
    return StoredRegion(kind, region.stable_id, region.name, path, isinstance(region, Line) and region.occupancy)

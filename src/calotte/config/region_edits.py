"""Apply a client's lines, zones and masks to a site: stable ids, three-way merges, and the rules for saved regions."""

import secrets
from collections.abc import Sequence
from copy import replace
from typing import Any

import msgspec

from calotte.config.site import Site
from calotte.errors import InputError
from calotte.geometry.regions import Area, Line, Region, make_unique_ids

FIELD_BY_KIND = {"line": "lines", "zone": "zones", "mask": "masks"}
ID_BYTE_COUNT = 4
_FIELD_GROUPS = (("name",), ("start", "end", "points"), ("occupancy",))  # Each group is merged as one value.

type RegionsById = dict[str, Region]


class ConflictError(InputError):
    """An edit contradicts another that was saved since the client read the site."""


def index_regions(site: Site, kind: str) -> RegionsById:
    """Return the regions of one `kind`, each with an explicit and unique `id`."""
    regions: Sequence[Region] = getattr(site, FIELD_BY_KIND[kind])
    ids = make_unique_ids(region.stable_id for region in regions)
    return {region_id: replace(region, id=region_id) for region_id, region in zip(ids, regions, strict=True)}


def parse_regions(tables: list[dict[str, Any]], kind: str) -> list[Region]:
    """Validate each table separately: a copy of a region repeats its id, until `edit_regions` assigns another."""
    regions: list[Region] = []
    for table in tables:
        try:
            regions += Site.from_tables({kind: [table]}).regions
        except InputError as error:
            raise InputError(f"cannot save a {kind}: {str(error).removeprefix(f'in [{kind}[0]], ')}") from error
    return regions


def edit_regions(
    site: Site, submitted: dict[str, list[Region]], base: Site | None = None, *, overwrite_conflicts: bool = False
) -> Site:
    """Return `site` with the `submitted` regions, which are given by kind.

    Without `base`, they replace the site's. Otherwise only their differences from `base` are applied, and one that
    contradicts a change of `site` raises `ConflictError`, unless `overwrite_conflicts` is set.
    """
    changes: dict[str, Any] = {}
    conflicts: list[str] = []
    is_recalibrated = base is not None and base.mount is not None and base.mount != site.mount
    for kind, field_name in FIELD_BY_KIND.items():
        current = index_regions(site, kind)
        original = current if base is None else index_regions(base, kind)
        edited = _assign_ids(submitted[kind], original)
        for region_id, region in edited.items():
            if region_id not in original or region.path != original[region_id].path:
                _check_outline(kind, region)
                if is_recalibrated:
                    conflicts.append(f"the sensor was calibrated, so the {kind} {region.name!r} may be out of position")
        merged = edited if base is None else _merge_regions(kind, original, edited, current, conflicts)
        changes[field_name] = tuple(
            replace(region, id=None) if region.id == region.name else region for region in merged.values()
        )
    if conflicts and not overwrite_conflicts:
        raise ConflictError(f"the site has changed since this drawing was started: {'; '.join(conflicts)}.")
    return replace(site, **changes)


def find_masked_lines(site: Site) -> list[tuple[Area, Line]]:
    """Return each mask with each line that it covers, wholly or in part."""
    return [(mask, line) for mask in site.masks for line in site.lines if mask.overlaps_line(line)]


def describe_masked_line(mask: Area, line: Line) -> str:
    return f"The mask {mask.name!r} covers the line {line.name!r}, so people who cross there may not be counted."


def _assign_ids(regions: list[Region], known: RegionsById) -> RegionsById:
    """Identify each of `regions` by its id, or else by its name. The rest are new, and get random ids."""
    ids_by_index: dict[int, str] = {}

    def claim_id(index: int, region_id: str | None) -> None:
        if region_id and index not in ids_by_index and region_id not in ids_by_index.values():
            ids_by_index[index] = region_id

    for index, region in enumerate(regions):  # An original has precedence over its renamed copy.
        if region.id in known and known[region.id].name == region.name:
            claim_id(index, region.id)
    for index, region in enumerate(regions):
        claim_id(index, region.id)
    for index, region in enumerate(regions):
        for known_id, known_region in known.items():
            if not region.id and known_region.name in (region.name, region.name.strip()):
                claim_id(index, known_id)

    identified = {}
    for index, region in enumerate(regions):
        region_id = ids_by_index.get(index) or secrets.token_hex(ID_BYTE_COUNT)
        has_same_name = region_id in known and known[region_id].name == region.name
        identified[region_id] = replace(
            region, id=region_id, name=region.name if has_same_name else region.name.strip()
        )
    return identified


def _check_outline(kind: str, region: Region) -> None:
    if isinstance(region, Area) and region.is_self_intersecting:
        raise InputError(f"the {kind} {region.name!r} crosses itself. Move its corners so that no two edges cross.")


def _merge_regions(
    kind: str, original: RegionsById, edited: RegionsById, current: RegionsById, conflicts: list[str]
) -> RegionsById:
    """Apply the changes from `original` to `edited` to `current`. `edited` wins the `conflicts`, which are appended."""
    merged = {}
    for region_id, region in (current | edited).items():
        old = original.get(region_id)
        ours = edited.get(region_id)
        theirs = current.get(region_id)
        result, has_conflict = _merge_values(old, ours, theirs)
        if has_conflict and old and ours and theirs:
            result, has_conflict = _merge_fields(old, ours, theirs)
        if has_conflict:
            conflicts.append(f"the {kind} {region.name!r} was {'changed' if theirs else 'deleted'} elsewhere")
        if result:
            merged[region_id] = result
    return merged


def _merge_fields(old: Region, ours: Region, theirs: Region) -> tuple[Region, bool]:
    versions = [msgspec.structs.asdict(region) for region in (old, ours, theirs)]
    has_any_conflict = False
    fields: dict[str, Any] = {}
    for keys in _FIELD_GROUPS:
        groups = [{key: version[key] for key in keys if key in version} for version in versions]
        group, has_conflict = _merge_values(*groups)
        fields |= group
        has_any_conflict |= has_conflict
    return replace(ours, **fields), has_any_conflict


def _merge_values[T](old: T, ours: T, theirs: T) -> tuple[T, bool]:
    """Return the merged value, and whether both sides have changed it differently."""
    if ours == old:
        return theirs, False
    return ours, theirs not in (old, ours)

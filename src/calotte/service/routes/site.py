"""Endpoints that the web page uses to show and edit the site."""

from copy import replace
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Body, Response
from fastapi.responses import JSONResponse

from calotte.config.region_edits import (
    FIELD_BY_KIND,
    ConflictError,
    describe_masked_line,
    edit_regions,
    find_masked_lines,
    parse_regions,
)
from calotte.config.site import Site
from calotte.service.routes.calibration import create_calibration_router
from calotte.service.routes.preview import PreviewRenderer, describe_current_site
from calotte.service.storage.database import Database
from calotte.service.storage.occupancy import OccupancyCounter
from calotte.service.workers.frame_processor import FrameProcessor
from calotte.writers.records import Record

RegionTables = Annotated[list[dict[str, Any]], Body()]
Flag = Annotated[bool, Body()]
OptionalText = Annotated[str | None, Body(max_length=100)]


class MaskedLineError(ConflictError):
    """An edit puts a mask over a line, and the client has asked to confirm that."""


def create_site_router(processor: FrameProcessor, database: Database) -> APIRouter:
    router = APIRouter(tags=["set-up"])
    router.include_router(create_calibration_router(processor))
    store = processor.site_store
    renderer = PreviewRenderer(processor)

    @router.get("/site")
    def get_site() -> Record:
        """The tables of the site file, the floor plan, and whether the regions need redrawing."""
        return describe_current_site(processor)

    @router.put("/site", response_model=None, responses={409: {"description": "The flag `override` is needed."}})
    def put_site(
        *,
        line: RegionTables,
        zone: RegionTables,
        mask: RegionTables,
        base: Annotated[dict[str, Any] | None, Body()] = None,
        overwrite_conflicts: Flag = False,
        allow_masked_lines: Flag = True,
    ) -> Record | JSONResponse:
        """Replace the lines, zones and masks. They are saved to the site file, and apply from the next frame.

        With `base`, which holds `line`, `zone`, `mask` and `mount` as GET gave them, only the differences are applied.
        """
        tables_by_kind = {"line": line, "zone": zone, "mask": mask}
        submitted = {kind: parse_regions(tables, kind) for kind, tables in tables_by_kind.items()}
        base_site = None
        if base is not None:
            base_site = Site.from_tables({key: base[key] for key in (*FIELD_BY_KIND, "mount") if key in base})

        def apply_edit(site: Site) -> Site:
            edited = edit_regions(site, submitted, base_site, overwrite_conflicts=overwrite_conflicts)
            if not allow_masked_lines:
                _check_masked_lines(site, edited)
            return edited

        try:
            store.edit_site(apply_edit)
        except ConflictError as error:
            store.reload_file()  # GET then gives the other version, even if it is a manual edit.
            override = "allow_masked_lines" if isinstance(error, MaskedLineError) else "overwrite_conflicts"
            return JSONResponse({"detail": str(error), "override": override}, 409)
        processor.redraw_flag.clear_flag()
        return get_site()

    @router.patch("/site/settings")
    def patch_settings(
        time_zone: OptionalText = None,
        nightly_reset: OptionalText = None,
        child_height: Annotated[float | None, Body()] = None,
    ) -> Record:
        """Change the settings that are given."""

        def apply_settings(site: Site) -> Site:
            service = _replace_given(site.service, time_zone=time_zone, nightly_reset=nightly_reset)
            count = _replace_given(site.count, child_height=child_height)
            if service != store.site.service:
                # The time of the last nightly reset moves. A later manual reset to the same value supersedes it.
                counter = OccupancyCounter(database)
                counter.reset_occupancy(counter.read_occupancy(store.site)["occupancy"])
            return replace(site, service=service, count=count)

        store.edit_site(apply_settings)
        return get_site()

    @router.put("/site/time-zone")
    def put_time_zone(name: Annotated[str, Body(embed=True, max_length=100)]) -> Record:
        """Set the time zone that defines the site's days."""
        return patch_settings(time_zone=name)

    @router.get("/tracks")
    async def get_tracks() -> list[Record]:
        """The current tracks, in the floor frame."""
        snapshot = processor.snapshot
        return [] if snapshot is None else snapshot.tracks

    @router.get("/picture.jpg", response_class=Response, name="get_picture")
    def get_preview() -> Response:
        """The latest depth image, with heads, lines, zones and masks."""
        return Response(renderer.get_jpeg(), media_type="image/jpeg")

    return router


def _check_masked_lines(old_site: Site, new_site: Site) -> None:
    """Raise `MaskedLineError` for the overlaps that `old_site` does not have."""
    old_paths = {(mask.path, line.path) for mask, line in find_masked_lines(old_site)}
    new_pairs = [(mask, line) for mask, line in find_masked_lines(new_site) if (mask.path, line.path) not in old_paths]
    if new_pairs:
        raise MaskedLineError(" ".join(describe_masked_line(*pair) for pair in new_pairs))


def _replace_given[T: msgspec.Struct](struct: T, **values: object) -> T:
    return msgspec.structs.replace(struct, **{key: value for key, value in values.items() if value is not None})

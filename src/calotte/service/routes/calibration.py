"""Endpoints that set the mount: at once, or after a preview."""

import base64
import secrets
import time
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Body

from calotte.errors import InputError
from calotte.geometry.mount import Mount
from calotte.plots.overlays import draw_floor
from calotte.service.routes.preview import describe_current_site, describe_site, encode_jpeg
from calotte.service.workers.calibrator import (
    Calibration,
    apply_calibration,
    calibrate_sensor,
    estimate_calibration,
    save_calibration,
    set_mount,
)
from calotte.service.workers.frame_processor import FrameProcessor
from calotte.writers.records import Record

PREVIEW_LIFETIME_S = 600.0


class _Preview(NamedTuple):
    id: str
    calibration: Calibration
    expiry_time: float  # monotonic


def create_calibration_router(processor: FrameProcessor) -> APIRouter:
    router = APIRouter()
    latest_preview: _Preview | None = None

    @router.post("/calibrate", name="calibrate")
    def post_calibrate() -> Record:
        """Estimate the mount from the recent frames and save it. The regions keep their positions in the room."""
        calibrate_sensor(processor)
        return describe_current_site(processor)

    @router.post("/calibrate/preview")
    def preview_calibration() -> Record:
        """Estimate the mount and save nothing. Gives an `id`, a `picture` of the floor, and the resulting `site`."""
        nonlocal latest_preview
        calibration = estimate_calibration(processor)
        preview = _Preview(secrets.token_hex(8), calibration, time.monotonic() + PREVIEW_LIFETIME_S)
        latest_preview = preview
        site, redraw_message = apply_calibration(processor, processor.site, calibration)
        assert calibration.depth_image is not None
        jpeg = encode_jpeg(draw_floor(calibration.depth_image, calibration.mount))
        return {
            "id": preview.id,
            "picture": f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}",
            "notes": list(calibration.notes),
            "site": describe_site(site, processor.snapshot, needs_redraw=redraw_message is not None),
        }

    @router.post("/calibrate/accept")
    def accept_calibration(preview_id: Annotated[str, Body(embed=True, alias="id")]) -> Record:
        """Save the calibration of the latest preview."""
        nonlocal latest_preview
        preview = latest_preview
        if preview is None or preview.id != preview_id or time.monotonic() > preview.expiry_time:
            raise InputError("this preview has expired, or a newer one has replaced it. Calibrate again.")
        save_calibration(processor, preview.calibration)
        latest_preview = None
        return describe_current_site(processor)

    @router.put("/site/mount")
    def put_mount(
        height: Annotated[float, Body()], tilt: Annotated[float, Body()], roll: Annotated[float, Body()] = 0
    ) -> Record:
        """Set the mount manually, for a sensor that does not see the floor."""
        set_mount(processor, Mount(height, tilt, roll))
        return describe_current_site(processor)

    return router

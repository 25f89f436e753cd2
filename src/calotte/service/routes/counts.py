"""Endpoints for totals, occupancy and events."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Body, Header, Query
from fastapi.sse import EventSourceResponse, ServerSentEvent

from calotte.service.routes.totals import create_totals_router
from calotte.service.storage.database import Database
from calotte.service.storage.occupancy import OccupancyCounter
from calotte.service.workers.frame_processor import FrameProcessor
from calotte.writers.records import Record

MAX_EVENT_ID = 2**62  # Within SQLite's signed 64-bit integers.
STREAM_BATCH_SIZE = 500
STREAM_POLL_INTERVAL_S = 0.2


def create_counts_router(processor: FrameProcessor, database: Database) -> APIRouter:
    router = APIRouter(tags=["counts"])
    occupancy_counter = OccupancyCounter(database)
    router.include_router(create_totals_router(lambda: processor.site, database))

    @router.get("/occupancy")
    def get_occupancy() -> Record:
        """The current occupancy: of the site, from all lines together, and of each zone."""
        return occupancy_counter.read_occupancy(processor.site) | {"zones": processor.zone_occupancy}

    @router.post("/occupancy/reset")
    def reset_occupancy(to: Annotated[int, Body(embed=True, ge=0, le=10**6)] = 0) -> Record:
        """Set the occupancy of the site."""
        occupancy_counter.reset_occupancy(to)
        return get_occupancy()

    @router.get("/events")
    def get_events(
        after: Annotated[int, Query(ge=0, le=MAX_EVENT_ID)] = 0,
        limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
    ) -> list[Record]:
        """Stored events, ordered by ID."""
        return database.read_events(after, limit)

    @router.get("/events/stream", response_class=EventSourceResponse)
    async def stream_events(
        after: Annotated[int | None, Query(ge=0, le=MAX_EVENT_ID)] = None,
        last_event_id: Annotated[int | None, Header(ge=0, le=MAX_EVENT_ID)] = None,
    ) -> AsyncIterator[ServerSentEvent]:
        """Events as server-sent events, once they are stored. A client that reconnects resumes at Last-Event-ID."""
        cursor = after if last_event_id is None else last_event_id
        if cursor is None:
            cursor = await asyncio.to_thread(database.read_last_event_id)
        # Without this ID, a client that reconnects before its first event would skip the events in between.
        yield ServerSentEvent(id=str(cursor))
        while not processor.is_stopping:
            events = await asyncio.to_thread(database.read_events, cursor, STREAM_BATCH_SIZE)
            for event in events:
                cursor = event["id"]
                yield ServerSentEvent(id=str(cursor), data=event)
            if not events:
                await asyncio.sleep(STREAM_POLL_INTERVAL_S)

    return router

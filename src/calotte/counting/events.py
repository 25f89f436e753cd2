"""Counting events and their running totals."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Literal, Self

import msgspec

type RegionKey = tuple[str, str]  # the kind ("line" or "zone") and the name

_COUNT_COLUMNS = ("in", "out", "children_in", "children_out")
TOTAL_COLUMNS = ("kind", "name", *_COUNT_COLUMNS, "mean_dwell")


class Event(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A track crossed a line, or entered or left a zone. `frame` and `time` are when the head passed the boundary."""

    type: Literal["crossing", "enter", "leave"]
    line: str | None = None
    zone: str | None = None
    direction: Literal["in", "out"] | None = None
    frame: int
    time: float  # seconds
    track: int
    height: float  # metres
    child: bool
    occupancy: int | None = None  # of the zone, after the event
    dwell: float | None = None  # seconds in the zone, for "leave" only

    @classmethod
    def from_transition(
        cls,
        kind: str,
        name: str,
        is_inward: bool,
        *,
        frame: int,
        time: float,
        track: int,
        height: float,
        child: bool,
        occupancy: int | None = None,
        dwell: float | None = None,
    ) -> Self:
        """Create the event for a transition at a line or zone: the inverse of `region_key` and `is_inward`."""
        region_fields: dict
        if kind == "line":
            region_fields = {"type": "crossing", "line": name, "direction": "in" if is_inward else "out"}
        else:
            region_fields = {"type": "enter" if is_inward else "leave", "zone": name}
        return cls(
            **region_fields,
            frame=frame,
            time=time,
            track=track,
            height=height,
            child=child,
            occupancy=occupancy,
            dwell=dwell,
        )

    @property
    def region_key(self) -> RegionKey:
        return ("line", self.line) if self.line is not None else ("zone", self.zone or "")

    @property
    def is_inward(self) -> bool:
        return self.direction == "in" or self.type == "enter"

    @property
    def flow_direction(self) -> str:
        """The direction, "in" or "out", for lines and zones alike."""
        return "in" if self.is_inward else "out"


@dataclass
class Totals:
    """Sums of events for each region key: "in", "out", "children_in", "children_out", and "dwell" in seconds."""

    counts_by_region: dict[RegionKey, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def add_event(self, event: Event) -> None:
        direction = event.flow_direction
        increments: dict = {direction: 1, f"children_{direction}": event.child, "dwell": event.dwell or 0}
        self.counts_by_region[event.region_key].update(increments)

    def add_totals(self, other: Totals) -> None:
        for region_key, counts in other.counts_by_region.items():
            self.counts_by_region[region_key].update(counts)

    def get_counts(self, kind: str, name: str) -> Counter[str]:
        """Return the sums of one region, without inserting it if it has no events."""
        return self.counts_by_region.get((kind, name), Counter())

    def row(self, kind: str, name: str) -> dict[str, object]:
        """Return the totals of one line or zone, with the keys `TOTAL_COLUMNS`."""
        counts = self.get_counts(kind, name)
        mean_dwell = round(counts["dwell"] / counts["out"], 1) if kind == "zone" and counts["out"] else None
        integer_counts = {column: int(counts[column]) for column in _COUNT_COLUMNS}
        return {"kind": kind, "name": name, **integer_counts, "mean_dwell": mean_dwell}

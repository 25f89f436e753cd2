"""Match counted line crossings to the ground truth."""

from collections import deque
from collections.abc import Iterable, Sequence

from calotte.counting.events import Event
from calotte.evaluation.heads import MatchCounts

TIME_TOLERANCE_S = 0.75


def match_times(
    counted_times: Iterable[float], true_times: Iterable[float], tolerance: float = TIME_TOLERANCE_S
) -> MatchCounts:
    """Count a maximum one-to-one matching of times that differ by at most `tolerance` seconds."""
    pending_times = deque(sorted(counted_times))
    counts = MatchCounts()
    for true_time in sorted(true_times):
        while pending_times and pending_times[0] < true_time - tolerance:
            pending_times.popleft()
            counts.false_positives += 1
        if pending_times and pending_times[0] <= true_time + tolerance:
            pending_times.popleft()
            counts.true_positives += 1
        else:
            counts.false_negatives += 1
    counts.false_positives += len(pending_times)
    return counts


def score_crossings(
    events: Sequence[Event], true_crossings: Sequence[tuple[float, str, str | None]]
) -> dict[str, MatchCounts]:
    """Return the match counts for the directions "in" and "out".

    `true_crossings` holds (time, direction, line name). A line name of None matches the events of any line.
    """
    line_names = {line_name for _, _, line_name in true_crossings} or {None}
    if None not in line_names:
        line_names |= {event.line for event in events if event.line}

    counts_by_direction = {"in": MatchCounts(), "out": MatchCounts()}
    for direction in counts_by_direction:
        for line_name in line_names:
            counted_times = [
                event.time for event in events if event.direction == direction and line_name in (None, event.line)
            ]
            true_times = [
                time
                for time, true_direction, true_line_name in true_crossings
                if true_direction == direction and true_line_name == line_name
            ]
            counts_by_direction[direction] += match_times(counted_times, true_times)
    return counts_by_direction

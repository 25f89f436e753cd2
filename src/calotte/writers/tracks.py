"""Write tracks as CSV, or in PeTrack's text format, which PedPy reads."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from calotte.tracking.track import Observation, Track
from calotte.writers.records import LazyTextFile, check_output_path

SUFFIXES = (".csv", ".txt")
_CSV_HEADER = "track,frame,time,x,y,z,speed\r\n"


def is_track_output(path: Path) -> bool:
    """Return whether `path` is a CSV file that `TrackWriter` wrote."""
    with path.open("rb") as file:
        return file.read(len(_CSV_HEADER)) == _CSV_HEADER.encode()


class TrackWriter(AbstractContextManager["TrackWriter"]):
    """CSV has one row per observation. PeTrack text has one per tick at `fps`, interpolated across gaps."""

    def __init__(self, path: Path, fps: float) -> None:
        check_output_path(path, SUFFIXES)
        self._fps = fps
        self._is_csv = path.suffix.lower() == ".csv"
        header = _CSV_HEADER if self._is_csv else f"# framerate: {fps:g} fps\n# id frame x/m y/m z/m\n"
        self._file = LazyTextFile(path, header)
        self._last_observations: dict[int, Observation] = {}  # by track ID

    def write_tracks(self, tracks: Iterable[Track]) -> None:
        """Write the new observations of `tracks`, and discard the state of all other tracks."""
        last_observations = {}
        rows = []
        for track in tracks:
            previous = self._last_observations.get(track.id)
            for observation in track.observations:
                if self._is_csv:
                    rows.append(_format_csv_row(track, observation))
                else:
                    rows.extend(self._iter_petrack_rows(track.id, previous, observation))
                previous = observation
            if previous:
                last_observations[track.id] = previous
        self._last_observations = last_observations
        self._file.write("".join(rows))

    def _iter_petrack_rows(self, track_id: int, previous: Observation | None, current: Observation) -> Iterator[str]:
        """Yield a row for each tick after `previous` through `current`, interpolated linearly."""
        current_tick = round(current.time * self._fps)
        previous_tick = round(previous.time * self._fps) if previous else current_tick - 1
        previous = previous or current
        for tick in range(previous_tick + 1, current_tick + 1):
            previous_weight = (current_tick - tick) / (current_tick - previous_tick)
            x = current.x + previous_weight * (previous.x - current.x)
            y = current.y + previous_weight * (previous.y - current.y)
            z = current.z + previous_weight * (previous.z - current.z)
            yield f"{track_id} {tick} {x:.3f} {y:.3f} {z:.3f}\n"

    def __exit__(self, exception_type: object, *_: object) -> None:
        self._file.close(create_if_unwritten=exception_type is None)


def _format_csv_row(track: Track, observation: Observation) -> str:
    position = f"{observation.x:.3f},{observation.y:.3f},{observation.z:.3f}"
    return f"{track.id},{observation.frame},{observation.time:.3f},{position},{track.speed:.2f}\r\n"

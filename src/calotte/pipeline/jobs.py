"""What the thread and Dask executors share: the job, and collecting its results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future

from calotte.errors import InputError
from calotte.pipeline.sensor import SensorPipeline, SensorResult
from calotte.sources.source import LazyFrame

# Yields the results of a range of frames. Successive calls take consecutive ranges.
type RangeExecutor = Callable[[SensorPipeline, range], Iterator[SensorResult]]


def detect_batch(pipeline: SensorPipeline, indexed_frames: Iterable[tuple[int, LazyFrame]]) -> list[SensorResult]:
    """Read and process frames. An unusable frame gives a result with an `error`, so earlier results are not lost."""
    results = []
    for index, lazy_frame in indexed_frames:
        try:
            results.append(pipeline.detect_frame(lazy_frame(), index))
        except InputError as error:
            message = str(error).removeprefix(f"{lazy_frame.path}: ").replace(lazy_frame.path, lazy_frame.name)
            results.append(SensorResult(index, lazy_frame.name, None, [], error=message))
    return results


def iter_ordered_results[Job](
    submit_job: Callable[[Job], Future[list[SensorResult]]], jobs: Iterable[Job], max_pending_count: int
) -> Iterator[SensorResult]:
    """Yield the results of `jobs` in order, with up to `max_pending_count` further jobs in progress."""
    futures: deque[Future[list[SensorResult]]] = deque()
    for job in jobs:
        futures.append(submit_job(job))
        if len(futures) > max_pending_count:
            yield from futures.popleft().result()
    while futures:
        yield from futures.popleft().result()

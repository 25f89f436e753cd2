"""Run a `SensorPipeline` over a whole source: on one thread, on many or on a cluster, with results in frame order."""

import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import replace
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain, islice

from calotte.detection.background import Background
from calotte.errors import InputError
from calotte.pipeline.dask_executor import open_cluster_executor
from calotte.pipeline.jobs import RangeExecutor, detect_batch, iter_ordered_results
from calotte.pipeline.sensor import SensorPipeline, SensorResult
from calotte.sources.source import Source

logger = logging.getLogger("calotte")

FRAMES_PER_JOB = 8  # amortises the cost of handing a job to a thread
MAX_THREAD_COUNT = 1024
# The background is replaced after this many frames, then after twice as many, and so on up to the longest interval.
FIRST_BACKGROUND_INTERVAL = 8
MAX_BACKGROUND_INTERVAL = 32_768


@dataclass(frozen=True)
class Workers:
    """Where frames are read and processed. The results do not depend on it."""

    threads: int | None = None  # None for all cores
    scheduler: str | None = None  # the address of a dask.distributed scheduler
    skip_bad: bool = False  # record an unusable frame and continue

    def __post_init__(self) -> None:
        if self.threads is not None and not 1 <= self.threads <= MAX_THREAD_COUNT:
            raise InputError(f"a worker count of {self.threads} is out of range. Give 1 to {MAX_THREAD_COUNT}.")


def detect_source(
    source: Source,
    pipeline: SensorPipeline,
    workers: Workers | None = None,
    *,
    start_index: int = 0,
    get_background: Callable[[], Background | None] | None = None,
) -> Iterator[SensorResult]:
    """Yield the result of each frame in the source's range, from `start_index` on.

    `get_background` is called at fixed frame indices, once all earlier results are consumed. What it returns serves
    for the following frames, so the results are the same for any `workers`.
    """
    workers = workers or Workers()
    start_index = max(start_index, source.indices.start)
    if workers.scheduler:
        executor = open_cluster_executor(source, workers.scheduler, start_index)
    else:
        executor = _open_thread_executor(source, workers.threads or os.process_cpu_count() or 1, start_index)
    all_indices = range(start_index, source.indices.stop)
    with executor as detect_range:
        for indices in _split_at_background_updates(all_indices) if get_background else [all_indices]:
            if get_background:
                pipeline = replace(pipeline, background=get_background())
            for result in detect_range(pipeline, indices):
                if result.error:
                    _report_bad_frame(source, result, workers.skip_bad)
                yield result


def _split_at_background_updates(indices: range) -> Iterator[range]:
    interval = FIRST_BACKGROUND_INTERVAL
    while indices:
        yield indices[:interval]
        indices = indices[interval:]
        interval = min(2 * interval, MAX_BACKGROUND_INTERVAL)


def _report_bad_frame(source: Source, result: SensorResult, skip_bad: bool) -> None:
    message = f"{source.get_frame_path(result.index)}: {result.error}"
    if not skip_bad:
        hint = " Or pass --skip-bad to skip such frames." if len(source) > 1 else ""
        raise InputError(message + hint)
    logger.warning("Skipped frame %d, %s", result.index, message)


@contextmanager
def _open_thread_executor(source: Source, thread_count: int, start_index: int) -> Iterator[RangeExecutor]:
    indexed_frames = enumerate(source.iter_frames_by_index(start_index), start_index)

    def detect_range(pipeline: SensorPipeline, indices: range) -> Iterator[SensorResult]:
        batches = batched(islice(indexed_frames, len(indices)), FRAMES_PER_JOB, strict=False)
        run_job = partial(detect_batch, pipeline)
        if thread_count == 1:
            return chain.from_iterable(map(run_job, batches))
        return iter_ordered_results(lambda batch: pool.submit(run_job, batch), batches, 2 * thread_count)

    with ThreadPoolExecutor(thread_count) as pool:
        yield detect_range

"""Detection on dask.distributed. Workers read the files themselves, so all must see them at the same paths."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from copy import replace
from functools import partial
from pathlib import Path
from typing import Any

from calotte.errors import InputError, import_extra
from calotte.pipeline.jobs import RangeExecutor, detect_batch, iter_ordered_results
from calotte.pipeline.sensor import SensorPipeline, SensorResult
from calotte.sources.source import LazyFrame, Source

logger = logging.getLogger("calotte")

MIN_FRAMES_PER_JOB = 8
MAX_FILES_PER_JOB = 500
PENDING_JOBS_PER_THREAD = 3
CONNECT_TIMEOUT_S = 10


@contextmanager
def open_cluster_executor(source: Source, address: str, start_index: int) -> Iterator[RangeExecutor]:
    """Connect to the scheduler at `address`, to process `source` from `start_index` on."""
    distributed = import_extra("distributed", "cluster")
    if not source.paths:
        raise InputError("a cluster reads files, not arrays. Save the frames, or omit the scheduler.")
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler responds at {address} ({error}). Check that it runs there.") from error
    lazy_frames = source.iter_frames_by_index(start_index)

    def detect_range(pipeline: SensorPipeline, indices: range) -> Iterator[SensorResult]:
        results = _submit_jobs(client, source, replace(pipeline, keep_frames=False), indices)
        if not (pipeline.keep_frames or pipeline.sample_stride):
            return results
        return map(partial(_attach_frame, keep_frame=pipeline.keep_frames), results, lazy_frames, strict=False)

    with client:
        if not client.nthreads():
            logger.warning("The scheduler has no workers yet. Start some with `dask worker %s`.", address)
        try:
            yield detect_range
        except (distributed.KilledWorker, CancelledError, ImportError) as error:
            raise InputError(
                f"a job failed on the cluster ({error}). Check that its workers have this version of calotte and "
                "enough memory; `detect --resume` continues from here."
            ) from error


def _attach_frame(result: SensorResult, lazy_frame: LazyFrame, *, keep_frame: bool) -> SensorResult:
    """Reading a frame again here, if it is needed at all, costs less than sending it over the network."""
    if result.grid_image:
        result = replace(result, load_frame=lazy_frame.__call__)
    return replace(result, frame=lazy_frame()) if keep_frame and not result.error else result


def _submit_jobs(client: Any, source: Source, pipeline: SensorPipeline, indices: range) -> Iterator[SensorResult]:
    max_pending_count = PENDING_JOBS_PER_THREAD * max(sum(client.nthreads().values()), 2)
    job_size = len(indices) // max_pending_count
    if not source.is_recording:  # A worker reads a recording from its start, so those get few, long jobs.
        job_size = min(job_size, MAX_FILES_PER_JOB)
    job_size = max(job_size, MIN_FRAMES_PER_JOB)

    def submit_job(offset: int) -> Future[list[SensorResult]]:
        job_indices = indices[offset : offset + job_size]
        files, index_offset = source.select_files(job_indices.start, job_indices.stop)
        return client.submit(_run_job, files, pipeline, job_indices, index_offset, pure=False)

    return iter_ordered_results(submit_job, range(0, len(indices), job_size), max_pending_count)


def _run_job(files: Source, pipeline: SensorPipeline, indices: range, index_offset: int) -> list[SensorResult]:
    """Process the frames `indices` of a source, given its `files` that start at frame `index_offset`.

    This is a plain function on plain data, because a pickled kernel would lose its cache.
    """
    if not Path(files.paths[0]).exists():
        raise InputError(
            f"{files.paths[0]}: a worker cannot access this file. Mount the data at the same path on every machine."
        )
    lazy_frames = files.iter_lazy_frames(indices.start - index_offset, indices.stop - index_offset)
    return [
        replace(result, load_frame=None) for result in detect_batch(pipeline, enumerate(lazy_frames, indices.start))
    ]

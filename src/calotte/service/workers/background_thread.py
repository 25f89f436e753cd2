"""The lifecycle and error handling that all worker threads share."""

import logging
import sqlite3
import threading
from abc import ABC, abstractmethod

from calotte.errors import InputError

logger = logging.getLogger("calotte")

# Caused by the input or the environment, so logged without a traceback.
_OPERATIONAL_ERRORS = (InputError, OSError, sqlite3.Error)


class BackgroundThread(ABC):
    """A daemon thread that repeats `_run_iteration` from `start` until `stop`. No exception terminates it.

    Attributes
    ----------
    last_error : str
        The message of the most recent failure, which /health reports. A subclass sets it to "" when it has recovered.
    """

    initial_delay_s = 0.0
    retry_delay_s = 1.0  # Delay after an iteration that raised an exception.
    join_timeout_s: float | None = None

    def __init__(self) -> None:
        self.last_error = ""
        self._stop_requested = threading.Event()
        self._thread = threading.Thread(target=self._run_loop, name=type(self).__name__, daemon=True)

    @property
    def is_stopping(self) -> bool:
        return self._stop_requested.is_set()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Request the stop, and wait for the current iteration to end. May be called more than once."""
        self._stop_requested.set()
        self._interrupt_iteration()
        if self._thread.is_alive():
            self._thread.join(self.join_timeout_s)

    @abstractmethod
    def _run_iteration(self) -> float:
        """Do one unit of work, and return the delay in seconds before the next."""

    def _interrupt_iteration(self) -> None:  # noqa: B027
        """Optional hook: unblock an iteration that is waiting. Called by `stop`."""

    def _flush_pending_work(self) -> None:  # noqa: B027
        """Optional hook: runs on the thread, after the last iteration."""

    def _format_error(self, error: Exception) -> str:
        """Return the value of `last_error` for an exception."""
        return str(error) or type(error).__name__

    def _record_error(self, error: Exception) -> None:
        """Set `last_error`. A failure that repeats is logged once."""
        message = self._format_error(error)
        if message != self.last_error:
            logger.error(message, exc_info=None if isinstance(error, _OPERATIONAL_ERRORS) else error)
        self.last_error = message

    def _run_loop(self) -> None:
        delay_s = self.initial_delay_s
        while not self._stop_requested.wait(delay_s):
            try:
                delay_s = self._run_iteration()
            except Exception as error:
                self._record_error(error)
                delay_s = self.retry_delay_s
        try:
            self._flush_pending_work()
        except Exception as error:
            self._record_error(error)

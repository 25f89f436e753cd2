"""Holds the batches that the database has not accepted, across restarts."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from calotte.service.storage.batch import Batch
from calotte.service.storage.connection_pool import sync_directory

logger = logging.getLogger("calotte")

_ENCODER = msgspec.json.Encoder(enc_hook=lambda numpy_scalar: numpy_scalar.item())


class SpillFile:
    """JSON lines, one batch each. A batch may be repeated, because inserting it is idempotent."""

    def __init__(self, database_path: Path) -> None:
        self.path = Path(f"{database_path}.spill")
        self._written_count = 0

    def read_batches(self) -> list[Batch]:
        """Return the batches of earlier runs, without any whose write was interrupted."""
        batches = []
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            try:
                if line:
                    batches.append(msgspec.json.decode(line, type=Batch))
            except msgspec.DecodeError:
                logger.warning("%s: skipped an incomplete line of %d bytes.", self.path, len(line))
        self._written_count = len(batches)
        return batches

    def write_batches(self, batches: Sequence[Batch]) -> None:
        """Append those of `batches` that the file lacks. The sequence may only grow until `delete_file`."""
        new_batches = batches[self._written_count :] if self.path.exists() else batches
        if not new_batches:
            return
        self._written_count = len(batches) - len(new_batches)
        with self.path.open("ab") as file:
            file.write(b"\n" + _ENCODER.encode_lines(new_batches))  # The newline terminates an interrupted write.
            file.flush()
            os.fsync(file.fileno())
        sync_directory(self.path.parent)
        self._written_count = len(batches)

    def delete_file(self) -> None:
        self._written_count = 0
        self.path.unlink(missing_ok=True)

"""Records, across restarts, that a calibration has left the regions in doubt."""

import zlib

import msgspec

from calotte.config.site import Site
from calotte.service.storage.database import Database

_UNSET = -1


class RedrawFlag:
    """Stores a checksum of the regions in doubt, so that a manual edit of them in the site file clears the flag too."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._checksum = int(database.read_state("redraw_checksum", _UNSET))

    def is_set(self, site: Site) -> bool:
        return self._checksum != _UNSET and self._checksum == _compute_checksum(site)

    def set_for(self, site: Site) -> None:
        self._write_checksum(_compute_checksum(site))

    def clear_flag(self) -> None:
        if self._checksum != _UNSET:
            self._write_checksum(_UNSET)

    def _write_checksum(self, checksum: int) -> None:
        self._database.write_state(redraw_checksum=checksum)
        self._checksum = checksum


def _compute_checksum(site: Site) -> int:
    return zlib.crc32(msgspec.json.encode([region.path for region in site.regions]))

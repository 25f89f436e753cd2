"""Write a case directory: depth frames or clouds, a site file and ground truth."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from calotte.config.site import Site
from calotte.config.site_writer import save_site
from calotte.errors import InputError


def get_frame_path(case_directory: Path, frame_index: int, suffix: str = ".png") -> Path:
    return case_directory / "depth" / f"{frame_index:06}{suffix}"


class CaseWriter:
    """Writes into `directory`, which must be new or empty."""

    def __init__(self, directory: Path, site: Site) -> None:
        if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
            raise InputError(
                f"{directory}: this exists and is not an empty directory. Name a new one, so that nothing is lost."
            )
        (directory / "depth").mkdir(parents=True)
        save_site(site, directory / "site.toml")
        self.directory = directory
        self.frame_count = 0

    def add_frame(self, depth: np.ndarray) -> None:
        Image.fromarray(depth).save(get_frame_path(self.directory, self.frame_count), compress_level=1)
        self.frame_count += 1

    def add_cloud(self, points: np.ndarray) -> None:
        np.save(get_frame_path(self.directory, self.frame_count, ".npy"), points)
        self.frame_count += 1

    def add_rows(self, file_name: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Append `rows` to a CSV file. A new file gets `columns` as its header."""
        with (self.directory / file_name).open("a", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, lineterminator="\n")
            if file.tell() == 0:
                writer.writerow(columns)
            writer.writerows(rows)

import shutil
from contextlib import closing
from itertools import islice

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from running import ServiceProcess

from calotte import Mount
from calotte.config.site_writer import save_site
from calotte.counting.events import Event
from calotte.service.storage.database import Database
from calotte.simulation.doorway import Doorway
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.sensors import Sensor

PHONE_VIEWPORT = {"width": 390, "height": 844}


@pytest.fixture(scope="session")
def doorway():
    return Doorway(Sensor.random(RandomGenerator(0), "ideal", (160, 120), 80), Mount(3.2, 90), fps=15)


@pytest.fixture(scope="session")
def door_frames(doorway):
    return np.array([frame.depth for frame in islice(doorway.shots(), 240)])


@pytest.fixture
def make_replay_service(doorway, door_frames, tmp_path):
    """Return a factory of services that replay `door_frames` in a loop, at double speed for a high event rate."""
    save_site(doorway.site, tmp_path / "site.toml")
    np.save(tmp_path / "door.npy", door_frames)

    def make_service(*arguments, **options):
        source_arguments = ("door.npy", "--loop", "--fps", 2 * doorway.fps)
        return ServiceProcess(tmp_path, *source_arguments, "--database", "site.db", *arguments, **options)

    return make_service


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "site.db")) as database:
        yield database


@pytest.fixture
def inward_crossing():
    return Event.from_transition("line", "door", True, frame=0, time=0, track=1, height=1.7, child=False)


@pytest.fixture
def page():
    chromium_path = shutil.which("chromium")
    if chromium_path is None:
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=40_000)
    script_errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path)
        page = browser.new_page(viewport=PHONE_VIEWPORT, has_touch=True)
        page.on("pageerror", lambda error: script_errors.append(error))
        yield page
        browser.close()
    assert script_errors == []

from copy import replace

import numpy as np
import pytest
from bumped_rooms import learn_stage_background, make_room_stage

from calotte import Frame, Mount
from calotte.pipeline.monitor.sensor_monitor import SensorMonitor
from calotte.service.workers.background_store import adapt_background

STAGE = make_room_stage(Mount(2.8, 45))


@pytest.mark.parametrize(
    ("camera_settings", "is_kept"),
    [({"fps": 30}, True), ({"depth_scale": 0.001}, True), ({"depth_scale": 0.0002}, False), ({"fx": 150}, False)],
)
def test_stored_background_depends_only_on_the_geometry(camera_settings, is_kept):
    site = STAGE.make_site()
    site = replace(site, camera=replace(site.camera, **camera_settings))
    background = adapt_background(learn_stage_background(STAGE), site, Frame(np.ones((120, 160), np.uint16)))
    assert (SensorMonitor(site, background=background).background is not None) == is_kept

from copy import replace

import numpy as np
import pytest

from calotte import Area, Camera, Head, InputError, Line, Mount, Site

TRIANGLE = ((0, 0), (2, 0), (0, 2))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[mount]\nhieght = 2\ntilt = 9", r"\[mount\], unknown key 'hieght'. Did you mean 'height'"),
        ("[camrea]", "Did you mean 'camera'"),
        ("[mount]\nheight = 2", "tilt is missing"),
        ("[mount]\nheight = 2350\ntilt = 9", "height = 2350.0 is out of range.*metres"),
        ("[mount]\nheight = nan\ntilt = 9", "height = nan"),
        ("[mount]\nheight = 2,35", "not valid TOML.*line 2"),
        ("[camera]\nfx = 'wide'", r"camera.fx.*Expected float"),
        ("[camera]\nfx = -1", "focal length"),
        ("[camera]\ndepth_scale = 1000", "0.001 for millimetres"),
        ("[paper]\nsigma = 5", "in metres"),
        ("[paper]\nmin_radius = 0.2", "above max_radius"),
        ("[fast]\nthreshold = 50", "probability"),
    ],
)
def test_invalid_site_file_error_names_file_and_cause(tmp_path, text, message):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(InputError, match=f"site.toml: .*{message}"):
        Site.load(tmp_path / "site.toml")


def test_byte_order_mark_and_crlf_are_accepted(tmp_path):
    (tmp_path / "site.toml").write_bytes(b"\xef\xbb\xbf[camera]\r\nfx = 500\r\n[mount]\r\nheight = 2\r\ntilt = 90\r\n")
    assert Site.load(tmp_path / "site.toml") == Site(Camera(fx=500), Mount(2, 90))


@pytest.mark.parametrize("yaw", [None, 90])
@pytest.mark.parametrize(("old_roll", "new_roll"), [(48.2, 48.6), (48.6, 49.0), (49.0, 48.6)])
def test_replace_mount_preserves_physical_region_positions(old_roll, new_roll, yaw):
    assert not Mount(2.5, 20, 48.6).is_sideways
    assert Mount(2.5, 20, 49.0).is_sideways
    old_site = Site(
        mount=Mount(2.5, 20, old_roll, yaw),
        lines=(Line("door", (-1, 2), (1, 2)), Line("counter", points=TRIANGLE)),
        zones=(Area("queue", TRIANGLE),),
        masks=(Area("mannequin", TRIANGLE),),
    )
    new_site = old_site.replace_mount(Mount(2.5, 20, new_roll))

    def compute_sensor_points(site):
        regions = (*site.lines, *site.zones, *site.masks)
        return site.mount.to_sensor(np.array([(x, y, 0) for region in regions for x, y in region.path]))

    assert new_site.mount == Mount(2.5, 20, new_roll, yaw)
    assert compute_sensor_points(new_site) == pytest.approx(compute_sensor_points(old_site), abs=0.03)


def test_replace_mount_uses_explicit_yaw():
    site = Site(mount=Mount(2.5, 20, yaw=90))
    assert site.replace_mount(Mount(2.5, 20, yaw=0)).mount.yaw == 0


def test_remove_masked_drops_only_heads_inside_masks():
    inside = Head(np.array([0.5, 0.5, 1.7]), 0.1, 1.0)
    outside = replace(inside, center=np.array([1.5, 1.5, 1.7]))
    assert Site(masks=(Area("mannequin", TRIANGLE),)).remove_masked([inside, outside]) == [outside]
    assert Site().remove_masked([inside, outside]) == [inside, outside]

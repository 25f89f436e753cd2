from copy import replace

from calotte import Camera, Mount, Site
from calotte.service.site_store import SiteStore


def start_store(path, **options):
    site = Site.load(path) if path.exists() else Site()
    store = SiteStore(site, path)
    store.apply_mount_override(replace(site.mount, **options) if site.mount else Mount(**options))
    return store


def test_mount_options_replace_a_calibration_only_when_they_change(tmp_path):
    path = tmp_path / "site.toml"
    calibrated = Mount(2.93, 61.5, 1.2)
    start_store(path, height=3, tilt=60).edit_site(lambda site: site.replace_mount(calibrated))
    for _ in range(2):
        assert start_store(path, height=3, tilt=60).site.mount == calibrated
    start_store(path, height=3.5, tilt=60)
    assert Site.load(path).mount == Mount(3.5, 60, 1.2)


def test_camera_is_added_to_a_file_that_was_saved_before_the_first_frame(tmp_path):
    store = start_store(tmp_path / "site.toml", height=3, tilt=60)
    store.resolved_camera = Camera(160, 120, fx=100, fps=15)
    store.save_missing_camera()
    assert Site.load(tmp_path / "site.toml").camera == store.resolved_camera

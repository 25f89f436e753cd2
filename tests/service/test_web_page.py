import numpy as np
import pytest
from playwright.sync_api import expect
from running import TOKEN, ServiceProcess, wait_until

from calotte import Site

NAME_WITH_MARKUP = "<img src=x onerror=alert(1)>"
DESKTOP_VIEWPORT = {"width": 1280, "height": 900}


def get_plan_position(page, x_fraction, y_fraction):
    """Scroll to the floor plan, and return the viewport coordinates of a point on it."""
    plan = page.locator("#plan")
    plan.scroll_into_view_if_needed()
    bounds = plan.bounding_box()
    return bounds["x"] + x_fraction * bounds["width"], bounds["y"] + y_fraction * bounds["height"]


def save_and_load_site(page, site_path):
    with page.expect_response(lambda response: response.request.method == "PUT"):
        page.click("#save")
    expect(page.locator("#save")).to_be_disabled()
    return Site.load(site_path)


def submit_token(page, token):
    page.fill("#token", token)
    page.keyboard.press("Enter")


def test_session_line_and_totals_persist_across_a_restart(page, tmp_path):
    site_path = tmp_path / "site.toml"
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    with ServiceProcess(tmp_path, "demo", "--site", site_path, token=TOKEN) as service:
        page.goto(service.url)
        submit_token(page, "wrong")
        expect(page.locator("#message")).to_contain_text("token is incorrect")
        submit_token(page, "x" * 300_000)  # Exceeds the body limit, whose response is not JSON.
        expect(page.locator("#message")).to_contain_text("413")
        submit_token(page, TOKEN)
        expect(page.locator("#mount")).to_contain_text("tilt 65")
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]

        page.click("[data-add=line]")
        for x_fraction in (0.25, 0.75):
            page.touchscreen.tap(*get_plan_position(page, x_fraction, 0.55))
        page.fill("#name", NAME_WITH_MARKUP)
        (line,) = save_and_load_site(page, site_path).lines
        assert line.name == NAME_WITH_MARKUP
        assert line.start[0] < 0 < line.end[0]
        expect(page.locator("#today h2")).to_contain_text(NAME_WITH_MARKUP)
        expect(page.locator("#chart .in:not([d='']), #chart .out:not([d=''])").first).to_be_visible()
        wait_until(lambda: page.evaluate("document.getElementById('preview').naturalWidth"))
        served_events = service.get_json("/api/events")

        assert service.stop() == 0
        service.start()
        page.reload()
        expect(page.locator("#regions")).to_contain_text(NAME_WITH_MARKUP)
        count_outputs = page.locator("#today output")
        expect(count_outputs).to_have_count(2)
        assert sum(map(int, count_outputs.all_text_contents())) >= len(served_events) > 0
        assert service.get_json("/api/events")[: len(served_events)] == served_events

        page.click("#sign-out")
        expect(page.locator("#sign-in")).to_be_visible()
        assert page.request.get(f"{service.url}/api/site").status == 401
    assert all(url.removeprefix("blob:").startswith(service.url) for url in requested_urls)
    assert TOKEN not in service.read_log()


def test_regions_can_be_drawn_moved_flipped_and_deleted(page, make_replay_service, tmp_path):
    site_path = tmp_path / "site.toml"
    with make_replay_service() as service:
        wait_until(lambda: service.get_json("/api/site")["view"])
        page.goto(service.url)
        expect(page.locator("#regions")).to_contain_text("door")
        page.mouse.move(*get_plan_position(page, 0.4, 0.5))
        page.mouse.down()
        page.mouse.move(*get_plan_position(page, 0.4, 0.4), steps=3)
        page.mouse.up()
        page.click("#flip")
        (line,) = save_and_load_site(page, site_path).lines
        assert line.start[0] > 0
        assert line.start[1] == line.end[1] > 0.1

        for kind, left in (("zone", 0.3), ("mask", 0.6)):
            page.click(f"[data-add={kind}]")
            for vertex in ((left, 0.65), (left + 0.2, 0.65), (left + 0.1, 0.9)):
                page.touchscreen.tap(*get_plan_position(page, *vertex))
            page.click("#done")
        page.click("#delete")
        site = save_and_load_site(page, site_path)
        assert len(site.lines) == 1
        assert len(site.zones[0].points) == 3
        assert site.masks == ()

        service.http.put("/api/site/mount", json={"height": 2.8, "tilt": 90})
        service.http.put("/api/site/mount", json={"height": 3.2, "tilt": 90})
        page.reload()
        expect(page.locator("#problems")).to_contain_text("redraw")
        assert save_and_load_site(page, site_path).regions == site.regions
        expect(page.locator("#problems")).not_to_contain_text("redraw")


def swipe_up(page, x, y):
    session = page.context.new_cdp_session(page)
    session.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": x, "y": y}]})
    for offset_px in (*range(10, 70, 10), 60):
        session.send("Input.dispatchTouchEvent", {"type": "touchMove", "touchPoints": [{"x": x, "y": y - offset_px}]})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def click_and_answer(page, selector, *, accept):
    """Click an element that asks for confirmation, and return the question."""
    questions = []

    def answer_dialog(dialog):
        questions.append(dialog.message)
        dialog.accept() if accept else dialog.dismiss()

    page.once("dialog", answer_dialog)
    page.click(selector)
    return wait_until(lambda: page.wait_for_timeout(20) or questions)[0]


def test_editor_handles_touch_keyboard_undo_and_conflicts(page, make_replay_service, tmp_path):
    site_path = tmp_path / "site.toml"
    with make_replay_service() as service:
        wait_until(lambda: service.get_json("/api/site")["view"])
        page.goto(service.url)
        door = page.get_by_role("button", name="door (line)")
        expect(door).to_be_visible()
        expect(page.locator("#today h2").first).to_be_visible()
        page.touchscreen.tap(*get_plan_position(page, 0.42, 0.5))
        expect(page.locator("#name")).to_have_value("door")
        swipe_up(page, *get_plan_position(page, 0.5, 0.5))  # on the handle
        expect(page.locator("#save")).to_be_enabled()
        page.click("#undo")
        expect(page.locator("#save")).to_be_disabled()
        position = get_plan_position(page, 0.42, 0.5)
        scroll_y = page.evaluate("scrollY")
        swipe_up(page, *position)  # on the selected line
        wait_until(lambda: page.evaluate("scrollY") > scroll_y, timeout_s=5)
        expect(page.locator("#save")).to_be_disabled()

        page.set_viewport_size(DESKTOP_VIEWPORT)
        door.focus()
        for key in ("ArrowUp", "ArrowUp", "Delete", "Control+z"):
            page.keyboard.press(key)
        page.fill("#name", " front ")
        page.uncheck("#entrance")
        with site_path.open("a") as file:
            file.write('\n# By hand\n[[line]]\nname = "back"\nstart = [-1, -1]\nend = [1, -1]\n')
        front, back = save_and_load_site(page, site_path).lines
        assert (front.name, front.stable_id, front.occupancy, front.start[1]) == ("front", "door", False, 0.1)
        assert back.name == "back"

        page.get_by_role("button", name="back (line)").press("ArrowUp")
        site_path.write_text(site_path.read_text().replace("[1, -1]", "[2, -1]"))
        assert "'back' was changed" in click_and_answer(page, "#save", accept=False)
        assert Site.load(site_path).lines[1].end == (2, -1)
        click_and_answer(page, "#save", accept=True)
        expect(page.locator("#save")).to_be_disabled()
        assert Site.load(site_path).lines[1].end == (1, -0.95)

        page.press("[data-add=mask]", "Enter")
        page.keyboard.press("Shift+ArrowDown")
        assert "covers the line 'front'" in click_and_answer(page, "#save", accept=True)
        expect(page.locator("#warnings")).to_contain_text("covers the line 'front'")
        assert "# By hand" in site_path.read_text()


def test_calibration_and_time_zone_are_saved_only_when_accepted(page, make_replay_service, tmp_path):
    site_path = tmp_path / "site.toml"
    with make_replay_service("--height", 3.3, "--tilt", 90) as service:
        wait_until(lambda: service.get_json("/api/events"))
        page.goto(service.url)
        for button in ("#cancel-calibration", "#accept-calibration"):
            page.click("#calibrate")
            expect(page.locator("#new-mount")).to_contain_text("3.20 m")
            expect(page.locator("#new-plan")).to_contain_text("door")
            assert Site.load(site_path).mount.height == 3.3
            page.click(button)
        expect(page.locator("#mount")).to_contain_text("3.20 m")
        assert Site.load(site_path).mount.height == pytest.approx(3.2, abs=0.01)

        page.select_option("[name=time_zone]", "Asia/Tokyo")
        page.fill("[name=reset_time]", "04:30")
        page.fill("[name=child_height]", "1.25")
        assert "Asia/Tokyo" in click_and_answer(page, "#save-settings", accept=False)
        assert Site.load(site_path).service.time_zone is None
        click_and_answer(page, "#save-settings", accept=True)
        expect(page.locator("#save-settings")).to_be_disabled()
        site = Site.load(site_path)
        assert (site.service.time_zone, site.service.nightly_reset) == ("Asia/Tokyo", "04:30")
        assert site.count.child_height == 1.25


def test_missing_floor_points_to_the_form_and_the_saved_site_has_the_camera(page, tmp_path):
    with ServiceProcess(tmp_path, "-", "--shape", "320x240", "--camera", "xtion") as service:
        service.stream_frames([np.full((240, 320), 1500, np.uint16)])
        page.goto(service.url)
        page.click("#calibrate")
        expect(page.locator("#calibration-error")).to_contain_text("Enter the mount manually")
        page.fill("[name=height]", "2.5")
        page.fill("[name=tilt]", "90")
        page.keyboard.press("Enter")
        expect(page.locator("#mount")).to_contain_text("2.50 m")
        expect(page.locator("#sign-out")).to_be_hidden()
    assert Site.load(tmp_path / "site.toml").camera.fx == pytest.approx(285, abs=10)


def test_lidar_has_a_panorama_and_a_plan_all_around_the_sensor(page, lidar_case, tmp_path):
    site_path = tmp_path / "site.toml"
    site_path.write_text((lidar_case / "site.toml").read_text())
    with ServiceProcess(tmp_path, lidar_case / "depth", "--loop", "--site", site_path) as service:
        footprint = np.array(wait_until(lambda: service.get_json("/api/site")["view"]))
        assert np.all(footprint.min(axis=0) < -5)
        assert np.all(footprint.max(axis=0) > 5)
        page.goto(service.url)
        width = wait_until(lambda: page.evaluate("document.getElementById('preview').naturalWidth"))
        assert 1 < width / page.evaluate("document.getElementById('preview').naturalHeight") < 5
        expect(page.locator("#people .person").first).to_be_visible()

        line = page.locator("#regions polyline.line")
        overview_length = line.bounding_box()["height"]
        page.check("#zoom")
        assert line.bounding_box()["height"] > 2 * overview_length
        page.uncheck("#zoom")

        page.click("[data-add=line]")
        for y_fraction in (0.35, 0.65):
            page.touchscreen.tap(*get_plan_position(page, 0.3, y_fraction))
        _, rear_line = save_and_load_site(page, site_path).lines
        assert max(rear_line.start[0], rear_line.end[0]) < -1

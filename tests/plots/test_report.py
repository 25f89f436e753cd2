import re
from html import unescape

import numpy as np

from calotte import Area, Line, Site
from calotte.counting.events import Event, Totals
from calotte.counting.summary import Summary
from calotte.plots.report import render_report

FOOTPRINT = np.array([(-2, -1), (2, -1), (2, 1), (-2, 1)])


def test_user_text_is_escaped_and_not_evaluated():
    text = "<script>\"&'{{ 1 + 1 }}"
    triangle = Area(text, ((0, 0), (1, 0), (0, 1)))
    site = Site(lines=(Line(text, (-1, 0), (1, 0)),), zones=(triangle,), masks=(triangle,))
    rows = [Totals().row(*region_key) | {"coverage": 1.0} for region_key in site.region_keys]
    page = render_report(text, site, text, FOOTPRINT, rows, Summary(), [text])
    assert "<script" not in page
    # Title, heading, warning and settings; a row and a chart per line and zone; three regions on two plans.
    assert unescape(page).count(text) == 4 + 2 * 2 + 3 * 2


def test_chart_has_a_bar_for_each_interval_and_direction():
    summary = Summary()
    for time, is_inward in ((1, True), (4, True), (61, False)):
        event = Event.from_transition("line", "door", is_inward, frame=0, time=time, track=1, height=1.7, child=False)
        summary.add_update(time, [], [event])
    page = render_report("run", Site(lines=(Line("door", (-1, 0), (1, 0)),)), "", FOOTPRINT, [], summary, [])
    assert "in each 0:00:05" in page
    assert re.findall(r"<title>(\d+) in<", page) == ["2", *["0"] * 12]
    assert re.findall(r"<title>(\d+) out<", page) == [*["0"] * 12, "1"]

import re
import tomllib
from copy import replace

import pytest

from calotte import Area, Camera, Line, Mount, Site
from calotte.config.site_writer import format_site

TEXT = """\
# The shop

[mount]  # by tape measure
height = 2.5
tilt = 90
roll = 0

# The street door
[[line]]  # header
name = "door #1"  # as on the sign
start = [-1, 0]  # hinge
end = [1, 0]
# end = [2, 0]

# The queue
[[zone]]
name = "queue"
points = [
  [0, 0],  # till
  [2, 0],
  [0, 2],
]

# The back door
[[line]]
name = "back"
start = [-1, 2]
end = [1, 2]
occupancy = false  # staff only

# Children
[count]
child_height = 1.4
"""


def parse_site(text):
    return Site.from_tables(tomllib.loads(text))


SITE = parse_site(TEXT)
DOOR, BACK = SITE.lines
NEW_LINE = Line("new", (0, 0), (0, 1))


def test_unchanged_site_keeps_its_text():
    assert format_site(SITE, TEXT) == TEXT


def test_rename_changes_only_the_name_and_adds_the_id():
    text = format_site(replace(SITE, lines=(replace(DOOR, name="front", id=DOOR.name), BACK)), TEXT)
    assert text == TEXT.replace('"door #1"', '"front"').replace("end = [1, 0]\n", 'end = [1, 0]\nid = "door #1"\n')


@pytest.mark.parametrize(
    "changes",
    [
        {"lines": (BACK,)},
        {"lines": (), "zones": (), "mount": None},
        {"lines": (NEW_LINE, BACK, DOOR)},
        {"lines": (Line(DOOR.name, points=((0, 0), (1, 1), (2, 0))), replace(BACK, occupancy=True))},
        {"zones": (Area("queue", ((0, 0), (3, 0), (0, 3))),), "camera": Camera(fx=500)},
    ],
)
def test_edits_keep_every_comment_and_are_idempotent(changes):
    site = replace(SITE, **changes)
    text = format_site(site, TEXT)
    assert parse_site(text) == site
    assert sorted(re.findall("# .*", text)) == sorted(re.findall("# .*", TEXT))
    assert "\n\n\n" not in text
    assert format_site(site, text) == text


def test_adding_and_deleting_regions_restores_the_text():
    extended = format_site(replace(SITE, lines=(DOOR, BACK, NEW_LINE), masks=SITE.zones * 2), TEXT)
    assert format_site(SITE, extended) == TEXT


def test_inline_tables_and_dotted_keys_are_updated():
    text = 'mount.height = 2  # dotted\nmount.tilt = 90\nline = [{name = "a", start = [0, 0], end = [1, 0]}]  # inline'
    site = Site(mount=Mount(3, 80), lines=(NEW_LINE,))
    new_text = format_site(site, text)
    assert parse_site(new_text) == site
    assert re.findall("# .*", new_text) == ["# dotted", "# inline"]

from copy import replace

import pytest

from calotte import Area, InputError, Line, Mount, Site
from calotte.config.region_edits import ConflictError, edit_regions, find_masked_lines, index_regions

DOOR = Line("door", (-1, 0), (1, 0))
BACK = Line("back", (-1, 2), (1, 2))
SITE = Site(mount=Mount(3, 90), lines=(DOOR,))
SERVED_DOOR = index_regions(SITE, "line")["door"]
BOW_TIE = Area("queue ", ((0, 0), (1, 1), (1, 0), (0, 1)))


def submit_regions(site, lines, zones=(), masks=(), **options):
    return edit_regions(site, {"line": list(lines), "zone": list(zones), "mask": list(masks)}, **options)


def test_renamed_region_keeps_its_id_and_a_new_one_with_the_old_name_gets_another():
    new, renamed = submit_regions(SITE, [DOOR, replace(SERVED_DOOR, name=" front ")]).lines
    assert (renamed.name, renamed.stable_id) == ("front", "door")
    assert new.stable_id != "door"


def test_copy_of_a_region_gets_a_new_id():
    copy, original = submit_regions(SITE, [replace(SERVED_DOOR, name="copy"), SERVED_DOOR]).lines
    assert original == DOOR
    assert copy.stable_id != "door"


def test_region_without_id_is_matched_by_name_unless_it_was_deleted():
    assert submit_regions(SITE, [DOOR]) == SITE
    assert submit_regions(submit_regions(SITE, []), [DOOR]).lines[0].stable_id != "door"


def test_independent_changes_are_merged_only_with_a_base():
    current = replace(SITE, lines=(replace(DOOR, end=(2, 0)), BACK))
    renamed = replace(SERVED_DOOR, name="front")
    assert submit_regions(current, [renamed], base=SITE).lines == (replace(renamed, end=(2, 0)), BACK)
    assert submit_regions(current, [renamed]).lines == (renamed,)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lines": (replace(DOOR, end=(2, 0)),)}, "'door' was changed"),
        ({"lines": ()}, "'door' was deleted"),
        ({"mount": Mount(3, 70)}, "was calibrated"),
    ],
)
def test_conflict_is_refused_unless_overwritten(changes, message):
    current = replace(SITE, **changes)
    moved = replace(SERVED_DOOR, end=(3, 0))
    with pytest.raises(ConflictError, match=message):
        submit_regions(current, [moved], base=SITE)
    assert submit_regions(current, [moved], base=SITE, overwrite_conflicts=True).lines[0].end == (3, 0)


def test_rules_apply_only_to_changed_regions():
    with pytest.raises(InputError, match="crosses itself"):
        submit_regions(SITE, [], [BOW_TIE])
    old_site = replace(SITE, zones=(BOW_TIE,), masks=(BOW_TIE, BOW_TIE))
    saved = submit_regions(old_site, [DOOR], [BOW_TIE], index_regions(old_site, "mask").values())
    assert saved.zones == old_site.zones
    assert [mask.name for mask in saved.masks] == [BOW_TIE.name] * 2


@pytest.mark.parametrize(("size", "y", "expected_count"), [(0.2, 0, 1), (5, 0, 1), (0.2, 1, 0)])
def test_masked_lines_are_found(size, y, expected_count):
    mask = Area("poster", ((0.5 - size, y - size), (0.5 + size, y - size), (0.5, y + size)))
    assert len(find_masked_lines(replace(SITE, masks=(mask,)))) == expected_count

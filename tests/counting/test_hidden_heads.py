"""People whose head is hidden, and objects that move, through the pipelines of `count` and `serve`."""

import math
from copy import replace

import numpy as np
import pytest
from scenes import make_stage

import calotte
from calotte import Line, Mount
from calotte.detection.results import Body
from calotte.pipeline.batch import Workers
from calotte.simulation import mobile_props, parties, props
from calotte.simulation.clouds import render_scan
from calotte.simulation.lidars import Lidar
from calotte.simulation.parties import Party
from calotte.simulation.primitives import DROPOUT, HEAD_ID, NO_HEAD, SolidBuilder
from calotte.simulation.rng import RandomGenerator

FPS = 8
FRAME_COUNT = 20
SPEED_MPS = 1.1
NADIR = Mount(3.8, 90)
OBLIQUE = Mount(3.0, 40)
LEVEL = Mount(1.2, 0)
LINE_Y = {NADIR: 0.0, OBLIQUE: 2.4, LEVEL: -4.0}
parametrize_mounts = pytest.mark.parametrize("mount", [NADIR, OBLIQUE], ids=["nadir", "oblique"])


def build_stages(add_members, mount, frame_count=FRAME_COUNT):
    """Return the stages of a party that walks inward, and is on the line in the middle frame."""
    stages = []
    for index in range(frame_count):
        stage = make_stage(mount, size=(240, 180))
        party = Party(RandomGenerator(1), 0, gait_phase=5 * index / FPS)
        add_members(party)
        party.add_to_stage(stage, (0.1, LINE_Y[mount] + SPEED_MPS * (frame_count / 2 - index) / FPS), math.pi)
        stages.append(stage)
    return stages


def count_stages(stages, source=None, **options):
    y = LINE_Y[stages[0].mount]
    site = replace(stages[0].make_site(FPS), lines=(Line("door", (-1, y), (1, y)),))
    source = source or [stage.render_frame(seed).depth for seed, stage in enumerate(stages)]
    return calotte.count(source, site=site, check=False, **options).events


def add_walker_without_head_depth(party):
    body = party.add_walker(("down", "down"), "dark hair")
    body.solids[body.solids[:, HEAD_ID] != NO_HEAD, DROPOUT] = 100  # All of it, at any dropout gain.


def add_cabinet(party):
    builder = SolidBuilder()
    builder.add_box((0, 0, 0.85), (0.6, 0.45, 1.7))
    party.props.append(builder.to_solids())


@parametrize_mounts
@pytest.mark.parametrize(
    "add_members",
    [parties.add_umbrella_holder, parties.add_box_carrier, add_walker_without_head_depth, parties.add_trolley_pusher],
)
def test_adult_with_a_hidden_head_or_a_load_counts_once(mount, add_members):
    events = count_stages(build_stages(add_members, mount))
    assert [(event.direction, event.child) for event in events] == [("in", False)]


@parametrize_mounts
@pytest.mark.parametrize(
    "add_prop",
    [mobile_props.add_roll_cage, mobile_props.add_shopping_trolley, mobile_props.add_dog, props.add_door, None],
)
def test_moving_object_is_not_counted(mount, add_prop):
    add_members = (lambda party: party.add_prop(add_prop, 0.5)) if add_prop else add_cabinet
    assert count_stages(build_stages(add_members, mount)) == []


def test_body_behind_a_spinning_lidar_counts_once(tmp_path):
    lidar = Lidar.random(1, "32 beams", max_ray_count=70_000)
    stages = build_stages(add_walker_without_head_depth, LEVEL)
    for index, stage in enumerate(stages):
        np.save(tmp_path / f"{index:04d}.npy", render_scan(stage, lidar, index).points)
    events = count_stages(stages, tmp_path, up="-y")
    assert [event.direction for event in events] == ["in"]


def test_body_in_front_of_a_background_counts_equally_on_any_number_of_workers():
    stages = [make_stage(NADIR, size=(240, 180))] * 64 + build_stages(parties.add_umbrella_holder, NADIR)
    events = count_stages(stages, workers=Workers(threads=1))
    assert [event.direction for event in events] == ["in"]
    assert events[0].height == pytest.approx(stages[-1].people[0].person.height, abs=0.15)
    assert count_stages(stages, workers=Workers(threads=3)) == events


def feed_walker(counter, make_detections):
    """Move a walker over the line y = 0 at 10 frames a second. `make_detections(y)` returns its heads and bodies."""
    events = []
    for index in range(30):
        heads, bodies = make_detections(1.6 - 0.12 * index)
        events += counter.update(heads, index / 10, bodies=bodies)
    return events + counter.finish()


@pytest.mark.parametrize(("body_offset", "expected_count"), [(0.7, 1), (1.2, 2)])
def test_body_close_behind_a_head_is_its_trailing_leg(body_offset, expected_count):
    def make_detections(y):
        return [calotte.Head(np.array([0, y, 1.6]), 0.1, 0.99)], [Body(np.array([0, y + body_offset, 1.6]), 0.9, 0.0)]

    counter = calotte.PeopleCounter(calotte.Site(lines=(Line("door", (-1, 0), (1, 0)),)))
    assert len(feed_walker(counter, make_detections)) == expected_count


@pytest.mark.parametrize(("z", "score", "expected_count"), [(0.7, 0.3, 0), (0.7, 0.9, 1), (1.6, 0.3, 1)])
def test_low_head_counts_only_with_high_scores(z, score, expected_count):
    counter = calotte.PeopleCounter(calotte.Site(lines=(Line("door", (-1, 0), (1, 0)),)))
    events = feed_walker(counter, lambda y: ([calotte.Head(np.array([0, y, z]), 0.1, score)], []))
    assert len(events) == expected_count

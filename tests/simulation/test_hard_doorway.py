from collections import Counter
from itertools import takewhile

import pytest

from calotte import Mount
from calotte.errors import InputError
from calotte.simulation.hard_doorway import PASSAGE_KINDS, HardDoorway
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.sensors import Sensor

SENSOR = Sensor.random(0, "time of flight", (160, 120), 80)
MOUNT = Mount(3.5, 90)
GROUP_COUNT = 3


def simulate_groups(kind):
    doorway = HardDoorway(SENSOR, MOUNT, kind, fps=2)
    stages = doorway.iter_stages(RandomGenerator(0))
    return doorway, list(takewhile(lambda _: doorway.finished_group_count < GROUP_COUNT, stages))


@pytest.mark.parametrize("kind", PASSAGE_KINDS)
def test_each_person_crosses_once_and_no_prop_does(kind):
    doorway, stages = simulate_groups(kind)
    person_ids = {instance.person.id for stage in stages for instance in stage.people}
    assert Counter(crossing.id for crossing in doorway.crossings) == Counter(person_ids)
    if kind.startswith("unattended"):
        assert not person_ids
    elif kind in ("carried-child", "stroller"):
        assert len(person_ids) == 2 * GROUP_COUNT
    else:
        assert len(person_ids) >= GROUP_COUNT


@pytest.mark.parametrize("kind", ["stairs", "ramp"])
def test_walkers_follow_the_slope(kind):
    _, stages = simulate_groups(kind)
    instances = [instance for stage in stages for instance in stage.people]
    assert all(instance.ground_z == 0 for instance in instances if instance.head_center[1] < -2.3)
    (landing_z,) = {instance.ground_z for instance in instances if instance.head_center[1] > 2.3}
    assert abs(landing_z) >= 0.25


def test_unknown_kind_is_refused():
    with pytest.raises(InputError, match=r"'cat' is unknown\. Give one of dark-clothes"):
        HardDoorway(SENSOR, MOUNT, "cat")

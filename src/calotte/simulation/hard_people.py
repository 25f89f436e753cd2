"""People who are hard to detect by their size, posture or reflectance."""

from calotte.simulation.people import Person
from calotte.simulation.rng import RandomGenerator


def draw_toddler(rng: RandomGenerator, id: int, posture: str) -> Person:
    person = Person.from_rng(rng, id, posture, rng.uniform(0.75, 0.95), hard_cases=False)
    person.has_toddler_proportions = True
    person.carried_item = "none"
    person.tags.add("toddler")
    return person


def draw_adult(rng: RandomGenerator, id: int, posture: str, arms: tuple[str, str] | None = None) -> Person:
    """Draw an adult without a carried item. `arms` replaces the drawn arm poses."""
    person = Person.from_rng(rng, id, posture, rng.triangular(1.5, 2.0, 1.7), hard_cases=False)
    person.carried_item = "none"
    if arms:
        person.arms = arms
        person.tags.discard("raised arms")
    return person


def darken_clothes(person: Person, rng: RandomGenerator, dropout_gain: float) -> None:
    """Remove 70 to 100 % of the depth on torso and arms, and possibly legs, for a sensor with `dropout_gain`."""
    if dropout_gain > 0:
        person.torso_dropout = min(rng.uniform(0.7, 1.1), 1) / dropout_gain
        person.leg_dropout = person.torso_dropout * rng.draw_bernoulli(0.35)
        person.tags.add("dark clothes")


def darken_hair(person: Person, rng: RandomGenerator, dropout_gain: float) -> None:
    """Remove 60 to 100 % of the depth on the head, or all but the lower face, for a sensor with `dropout_gain`."""
    if dropout_gain > 0:
        has_valid_face = rng.draw_bernoulli(0.4)
        person.skull_dropout = (1 if has_valid_face else min(rng.uniform(0.6, 1.15), 1)) / dropout_gain
        person.face_dropout = 0.0 if has_valid_face else person.skull_dropout
        person.tags.add("dark hair")

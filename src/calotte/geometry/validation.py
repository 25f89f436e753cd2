"""The base class of the site file's tables."""

from numbers import Real

import msgspec

from calotte.errors import InputError


class ValidatedStruct(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A table of the site file. Values from a file and from Python pass the same validation."""

    def check_range(self, key: str, min_value: float, max_value: float, description: str) -> None:
        """Raise `InputError` unless the field `key` is None or a number in [min_value, max_value]."""
        value = getattr(self, key)
        if value is not None and not (isinstance(value, Real) and min_value <= float(value) <= max_value):
            raise InputError(
                f"{key} = {value!r} is out of range: give {description}, from {min_value:g} to {max_value:g}"
            )

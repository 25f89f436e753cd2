"""The exception for bad input, and helpers that raise it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

# For each extra that has no wheels for the latest Python: the last version that has them.
_MAX_PYTHON_BY_EXTRA = {"realsense": (3, 14)}


class InputError(ValueError):
    """Input that calotte cannot use. The message names the cause and a remedy."""


@contextmanager
def prefix_errors(subject: object) -> Iterator[None]:
    """Prefix the message of any `InputError` raised in the block with `subject`, usually a path."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{subject}: "):
            raise
        raise type(error)(f"{subject}: {error}") from error


def import_extra(module_name: str, extra: str) -> Any:
    """Import `module_name`, or raise an `InputError` that says how to install the optional `extra`."""
    try:
        return import_module(module_name)
    except ImportError as error:
        max_version = _MAX_PYTHON_BY_EXTRA.get(extra)
        if max_version and sys.version_info[:2] > max_version:
            version = ".".join(map(str, max_version))
            raise InputError(
                f"the extra '{extra}' needs Python {version}: {module_name} has no build for a later version. "
                f"In calotte's directory, run: uv sync --python {version} --extra {extra}"
            ) from error
        raise InputError(
            f"this needs the extra '{extra}' ({error}). In calotte's directory, run: pip install '.[{extra}]', "
            f"or: uv sync --extra {extra}"
        ) from error

"""The errors for unreadable files, and the translation of decoder exceptions into them."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from calotte.errors import InputError, prefix_errors

MAX_REASON_CHARS = 200


class CorruptFileError(InputError):
    """A file is truncated or violates its format."""

    @classmethod
    def from_reason(cls, reason: str) -> Self:
        return cls(f"corrupt or truncated file: {reason.rstrip('.')}. Copy or record it again.")


class BadFrameError(InputError):
    """One frame cannot be read. Later frames may be intact."""


@contextmanager
def translate_read_errors(path: str) -> Iterator[None]:
    """Raise BadFrameError, prefixed with `path`, for an unreadable file. A programming error propagates."""
    with prefix_errors(path):
        try:
            yield
        except InputError as error:
            raise BadFrameError(str(error)) from error
        except (FileNotFoundError, PermissionError) as error:
            raise BadFrameError(f"cannot read it ({error.strerror}). Check the path and its permissions.") from error
        except Exception as error:
            if is_programming_error(error):
                raise
            reason = " ".join(str(error).split())[:MAX_REASON_CHARS] or type(error).__name__
            raise BadFrameError(str(CorruptFileError.from_reason(reason))) from error


def is_programming_error(error: Exception) -> bool:
    """Return whether `error` is a defect of the code or the installation, and not caused by a file's contents.

    The type alone does not decide it: third-party decoders also raise TypeError, AttributeError, AssertionError and
    UnboundLocalError on corrupt data. These count only if calotte's code raised them.
    """
    if type(error) is NameError or isinstance(error, ImportError):
        return True
    *_, (innermost_frame, _) = traceback.walk_tb(error.__traceback__)
    is_from_calotte = innermost_frame.f_globals.get("__name__", "").startswith("calotte.")
    return is_from_calotte and isinstance(error, TypeError | AttributeError | AssertionError | UnboundLocalError)

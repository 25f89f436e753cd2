"""Split TOML text at its table headers, so that one table can be edited without touching the text of the others."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

# A header, with the comment lines directly above it. The rows of a multiline array start with a digit, not a letter.
_HEADER = re.compile(r"""^(?:[ \t]*#.*\n)*[ \t]*\[\[?[ \t]*["']?([A-Za-z_]\w*)""", re.MULTILINE)
_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\\n])*"|'[^'\n]*'|(#.*)""")


@dataclass
class Section:
    key: str  # of the table; empty for the text before the first header
    text: str  # the comments above the header, the header and the values
    trailer: str = ""  # the comments and blank lines after the last value


def split_sections(text: str) -> list[Section]:
    """Return the sections of `text`. The first is the root table, which may be empty."""
    if text and not text.endswith("\n"):
        text += "\n"
    headers = list(_HEADER.finditer(text))
    keys = ["", *(header[1] for header in headers)]
    offsets = [0, *(header.start() for header in headers), len(text)]
    sections = []
    for key, (start, end) in zip(keys, pairwise(offsets), strict=True):
        lines = re.findall(r".*\n", text[start:end])
        value_end = len(lines)
        while value_end and lines[value_end - 1].strip()[:1] in ("", "#"):
            value_end -= 1
        sections.append(Section(key, "".join(lines[:value_end]), "".join(lines[value_end:])))
    return sections


def join_sections(sections: list[Section]) -> str:
    text = "".join(section.text + section.trailer for section in sections).strip("\n")
    return text and f"{text}\n"


def restore_comments(old_text: str, new_text: str) -> str:
    """Return `new_text`, followed by a line for each comment of `old_text` that it lacks."""
    missing_comments = _count_comments(old_text) - _count_comments(new_text)
    return new_text + "".join(f"{comment}\n" for comment in missing_comments.elements())


def _count_comments(text: str) -> Counter[str]:
    return Counter(filter(None, _STRING_OR_COMMENT.findall(text)))

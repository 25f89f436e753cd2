"""Tables on stdout and progress bars on stderr."""

import sys
from collections.abc import Iterable, Sequence

REDIRECTED_WIDTH = 200  # characters


def show_progress[Item](items: Iterable[Item], total: int | None, description: str) -> Iterable[Item]:
    """Yield `items`, with a progress bar if stderr is a terminal."""
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, description, total=total, console=Console(stderr=True), transient=True)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. Markup in a cell is not interpreted, and a control character is shown as "?"."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(column, overflow="fold") for column in columns), box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*(Text(_replace_control_characters(str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else REDIRECTED_WIDTH).print(table)


def _replace_control_characters(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)

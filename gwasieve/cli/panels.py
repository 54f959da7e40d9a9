"""Group a command's options in its help."""

from typing import Any

from typer import Option


def in_panel(panel: str) -> Any:
    return lambda text, *names, **more: Option(*names, help=text, rich_help_panel=panel, **more)

"""Errors and warnings, as the user sees them."""

import click


def report(kind: str, message: object) -> None:
    """An error or a warning as one line on stderr, even if it quotes a name with a line break."""
    click.echo(f"{kind}: " + "\\n".join(str(message).splitlines()), err=True)

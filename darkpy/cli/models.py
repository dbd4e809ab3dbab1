"""`darkpy models`: list the known models, or download some."""

import click

from darkpy.cli.help import examples
from darkpy.errors import DarkpyError, suggest
from darkpy.loading.download import find
from darkpy.loading.locate import locate
from darkpy.loading.registry import KNOWN, Bundled, Known


@click.command(epilog=examples("models", "models yolov4 yolov7-tiny"))
@click.argument("names", nargs=-1, metavar="[NAME]...")
def models(names: tuple[str, ...]) -> None:
    """List the known models, or download some.

    With names, fetch those models for later use and print where their weights are.
    """
    for name in names:
        if name not in KNOWN:
            hint = suggest(name.lower(), KNOWN) or f"; choose from {', '.join(KNOWN)}"
            raise click.UsageError(f"{name!r} is not a known model{hint}")
    for name in names:
        click.echo(locate(name).weights)
    if not names:
        click.echo(f"{'name':21}{'weights':>8}  {'about':31}on disk")
        for name, known in KNOWN.items():
            click.echo(f"{name:21}{known.size / 1e6:5.1f} MB  {known.about:31}{whereabouts(known)}")


def whereabouts(known: Known | Bundled) -> str:
    if isinstance(known, Bundled):
        return str(known.weights)
    try:
        weights = find(known.weights)
        if weights and known.cfg and not find(known.cfg):
            return f"no: {known.cfg.name} is missing"
    except DarkpyError as error:
        return f"no: {error}"
    return str(weights or "no")

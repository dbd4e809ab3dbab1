"""What the commands' --help pages share."""

import sys

import click


def examples(*lines: str) -> str:
    """The end of a help page. click leaves a paragraph that starts with \\b as it is written."""
    return "\b\nExamples:\n" + "\n".join(f"  darkpy {line}" for line in lines)


class FullSummaries(click.Group):
    """Lists each command with its whole first sentence, which click would cut to fit one line."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        commands = {name: self.get_command(ctx, name) for name in self.list_commands(ctx)}
        with formatter.section("Commands"):
            formatter.write_dl(
                [(name, each.get_short_help_str(sys.maxsize)) for name, each in commands.items() if each]
            )

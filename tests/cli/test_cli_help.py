import pytest
from click.testing import CliRunner

from darkpy.cli import COMMANDS, DARKNET_COMMANDS, cli

PAGES = [
    "",
    *COMMANDS,
    *DARKNET_COMMANDS,
    "detect a.cfg",
    "detector test",
    "detector map",
    "classifier predict",
]


def page(command):
    result = CliRunner().invoke(cli, [*command.split(), "--help"], terminal_width=60)
    assert result.exit_code == 0
    return result.stdout


@pytest.mark.parametrize("command", PAGES)
def test_every_page_has_examples_and_whole_summaries(command):
    text, _, examples = page(command).partition("Examples:")
    assert f"darkpy {command.removesuffix(' a.cfg')}" in examples
    assert "..." not in text.partition("Commands:")[2]


def test_the_first_page_says_what_a_path_is():
    assert all(word in page("") for word in ('"path"', "im2col", "im2row", "fused"))

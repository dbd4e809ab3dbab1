"""No test here connects to anything."""

import traceback

import pytest
from click.testing import CliRunner
from helpers import DETECTOR, build, write_model

import darkpy
from darkpy.cli import cli
from darkpy.pipeline.addresses import concealed
from darkpy.pipeline.sources import files
from darkpy.redaction import redacted

MISTYPED = [
    "rtsp:/me:S3cret@127.0.0.1/live",
    "rtsp//me:S3cret@127.0.0.1/live",
    r"rtsp:\\me:S3cret@127.0.0.1\live",
    "rtsp;//127.0.0.1/S3cret",
    "://me:S3cret@localhost",
    "me:S3cret@localhost/live",
    "127.0.0.1:554/S3cret",
    "localhost/live?key=S3cret",
    "url=rtsp://127.0.0.1/S3cret",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path, DETECTOR)


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://me:p@ss@camera.invalid:554/key/live?token=1", "rtsp://camera.invalid:554"),
        ("http://[::1]:80/user=me&pass=x/a.mkv?key=b.mp4#c", "http://[::1]:80/a.mkv"),
        ("http://camera.invalid/pass=x.mp4", "http://camera.invalid"),
        ("http://camera.invalid?file=/x.mp4", "http://camera.invalid"),
        ("rtsp://127.0.0.1/live?user=me@mail.invalid", "rtsp://127.0.0.1"),
        ("rtsp://me:123/456@camera.invalid/live", "rtsp://..."),
        ("rtsp://me:password.camera.invalid/live", "rtsp://..."),
    ],
)
def test_only_the_safe_parts_are_shown(address, shown):
    assert redacted(address) == shown


@pytest.mark.parametrize(
    "name",
    ["a:b.mp4", "in/*@2x.png", "runs/lr=0.1/x", "./a:b@c", "C://a@b", r"C:\a@b", "12:30/x", "a//b", "x?.jpg"],
)
def test_the_names_of_files_are_left_alone(name):
    assert concealed([name, f"--save={name}"]) == [name, f"--save={name}"]


def test_addresses_that_would_look_alike_are_numbered():
    typed = [f"rtsp://camera.invalid/{channel}" for channel in (1, 2, 1)]
    found = list(files(concealed(typed)))
    assert found == ["rtsp://camera.invalid", "rtsp://camera.invalid#2", "rtsp://camera.invalid"]
    assert [address.secret for address in found] == typed


@pytest.mark.parametrize("address", ["rtsp://me:S3cret@127.0.0.1/a,S3cret?S3cret=S3cret", *MISTYPED])
@pytest.mark.parametrize(
    "line",
    ["{}", "info {}", "info m.cfg {}", "info --{}", "info --size={}", "detect m.cfg m.weights {}"]
    + [f"detect m.cfg.jpg {option} {{}}" for option in ("-o", "--save", "--format", "--every")],
)
def test_no_error_of_the_command_quotes_a_secret(line, address):
    result = CliRunner().invoke(cli, line.format(address).split())
    assert result.exit_code and "s3cret" not in f"{result.output} {result.exception}".lower()


@pytest.mark.parametrize("address", MISTYPED)
def test_no_traceback_of_the_library_quotes_a_secret(address):
    for call in darkpy.load, build(DETECTOR).detect, lambda source: list(darkpy.frames(source)):
        with pytest.raises(darkpy.DarkpyError) as caught:
            call(address)
        assert "S3cret" not in "".join(traceback.format_exception(caught.value))

import json
import logging
import os
import re
import subprocess
import sys

import pytest

from nodepilot.server.log_formats import JsonFormatter, PlainFormatter
from nodepilot.server.log_handler import BackgroundHandler


def record(message, *arguments, exc_info=None):
    return logging.LogRecord("test", logging.INFO, "", 0, message, arguments, exc_info)


@pytest.fixture
def pipe():
    reading, writing = os.pipe()
    with open(reading, encoding="utf-8") as reader, open(writing, "w", encoding="utf-8") as writer:
        yield reader, writer


@pytest.mark.parametrize("is_blocking", [True, False])
def test_an_unread_pipe_blocks_nobody_and_each_line_is_written_or_counted(pipe, is_blocking):
    reader, writer = pipe
    os.set_blocking(writer.fileno(), is_blocking)
    handler = BackgroundHandler(writer, most_bytes=20_000, exit_seconds=0.01)
    handler.setFormatter(JsonFormatter())

    for number in range(2000):
        handler.handle(record("%d %s", number, "ł" * 200))
    handler.flush()

    numbers, dropped = [], 0
    while len(numbers) + dropped < 2000:
        message = json.loads(reader.readline())["message"]
        if match := re.match(r"(\d+) log lines were dropped", message):
            dropped += int(match[1])
        else:
            numbers.append(int(message.split()[0]))
    assert dropped > 0
    assert len(numbers) + dropped == 2000
    assert numbers == sorted(set(numbers))
    handler.handle(record("again"))
    assert json.loads(reader.readline())["message"] == "again"


def test_a_line_that_cannot_be_made_is_reported_without_its_arguments(pipe):
    reader, writer = pipe

    BackgroundHandler(writer).handle(record("%d", "a secret"))

    assert reader.readline() == "A line of test cannot be written: TypeError.\n"


def test_the_plain_format_is_that_of_logging():
    usual = logging.Formatter("{asctime} {levelname} {name}: {message}", style="{")
    for each in (record("%s", "ü"), record("failed", exc_info=(ValueError, ValueError("why"), None))):
        assert PlainFormatter().format(each) == usual.format(each)


FAMILY = """
import logging, multiprocessing
from nodepilot.server.log_handler import BackgroundHandler
logging.root.addHandler(BackgroundHandler(exit_seconds=60))

def say(name):
    for number in range(1000):
        logging.error("%s %d %s", name, number, "x" * 100)

if __name__ == "__main__":
    say("before")
    children = [multiprocessing.get_context(way).Process(target=say, args=[way]) for way in ("fork", "spawn")]
    for child in children:
        child.start()
    for child in children:
        child.join()
    say("after")
"""


def test_no_line_is_lost_repeated_or_torn_across_fork_spawn_and_exit(tmp_path):
    (tmp_path / "family.py").write_text(FAMILY)

    done = subprocess.run(
        [sys.executable, "-Wignore", tmp_path / "family.py"], capture_output=True, text=True, timeout=120
    )

    names = ("before", "fork", "spawn", "after")
    expected = [f"{name} {number} {'x' * 100}" for name in names for number in range(1000)]
    assert sorted(done.stderr.splitlines()) == sorted(expected)

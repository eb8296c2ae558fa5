"""Values in command lines, WQL, paths and searches. A `§` stands for the template."""

import re
from functools import partial

import pytest

from workflows.definition.escaping.arguments import in_arguments, in_task_arguments
from workflows.definition.escaping.files import (
    in_path,
    in_path_pattern,
    in_plain_search,
    in_regex,
    in_replacement,
)
from workflows.definition.escaping.wql import in_wql
from workflows.definition.templates import Placeholder, TemplateError


def escaped(escaper, written, value, is_raw=False):
    placeholder = Placeholder(0, 0, value, is_raw, "{{a.output}}")
    return escaper([placeholder if part == "§" else part for part in re.split("(§)", written) if part])


def of(program):
    return partial(in_arguments, program=program)


CMD, SH, POWERSHELL = of(r"C:\Windows\System32\CMD.EXE"), of("/bin/bash"), of(r"C:\w\powershell.exe")


@pytest.mark.parametrize(
    ("escaper", "written", "value", "result"),
    [
        (of("msiexec.exe"), "/i a.msi DIR=§ /q", "C:\\a b\\", r'/i a.msi DIR="C:\a b\\" /q'),
        (of("a.exe"), r"C:\in\§.txt", "a b", r'"C:\in\a b.txt"'),
        (of("a.exe"), "a § b", "", 'a "" b'),
        (of("a.exe"), "§ x", "a&b|c", "a&b|c x"),
        (of("useradd"), "-s /bin/bash -c §", "A & B", '-s /bin/bash -c "A & B"'),
        (of("a.bat"), '/c "§" §', "a,b", '/c "a,b" "a,b"'),
        (CMD, "/c dir §", r"C:\Program Files (x86)", r'/c dir "C:\Program Files (x86)"'),
        (CMD, '/s /c "del § >log"', "a b", '/s /c "del "a b" >log"'),
        (CMD, '/c ""a b.exe" "§""', "a b", '/c ""a b.exe" "a b""'),
        (CMD, '/c "a b.exe" §', "a b", '/c ""a b.exe" "a b""'),
        (SH, "-c \"ls '§'\"", "a b", "-c \"ls 'a b'\""),
        (SH, "a.sh -c §", "a;b c", 'a.sh -c "a;b c"'),
        (POWERSHELL, "-File a.ps1 -c §", "$(a); b", '-File a.ps1 -c "$(a); b"'),
        (POWERSHELL, '-Command "Get-User §"', "a@b.c", '-Command "Get-User a@b.c"'),
        (in_arguments, r"§\a.exe -x", r"C:\a b", r'"C:\a b\a.exe" -x'),
        (in_wql, "Name='§'", r"C:\it's", r"Name='C:\\it\'s'"),
        (in_wql, 'A="\'" AND B="§"', 'a"', r'''A="'" AND B="a\""'''),
        (in_wql, "Name like '%§%'", "5%_[", "Name like '%5[%][_][[]%'"),
        (in_wql, "Id=§", 2**64 - 1, "Id=18446744073709551615"),
        (in_wql, "SELECT * FROM §", "Win32_Disk", "SELECT * FROM Win32_Disk"),
        (in_path, "§/a", ".", "./a"),
        (in_path, r"C:\a\§", r"b\c.txt", r"C:\a\b\c.txt"),
        (in_path, "/a/report§.txt", "", "/a/report.txt"),
        (in_regex, r"(a)\1§", "5.", r"(a)\1(?:)5\."),
        (in_replacement, "$1§ $§ $$§", "5$", "${1}5$$ $$5$$ $$5$$"),
    ],
)
def test_a_value_stays_one_value(escaper, written, value, result):
    assert escaped(escaper, written, value) == result


@pytest.mark.parametrize(
    ("escaper", "written", "values"),
    [
        (of("a.exe"), "-x §", ["a\0b", "\ud800"]),
        (CMD, '/c echo "§"', ["a&b", "a|b", ">a", "%PATH%", "!a!", 'a"', "^", "a\nb", "*"]),
        (CMD, "/c powershell -c Get-Item §", ["$a"]),
        (of("run.BAT"), "§ x", ["a&b"]),
        (SH, '-ec "rm §"', ["a;b", "$(a)", "`a`", "a b", "", "*", "~", "a\nb", "'", "\\"]),
        (SH, "-c \"rm '§'\"", ["'", "$a"]),
        (of("/usr/bin/sudo"), '-u a sh -c "rm §"', ["a;b"]),
        (POWERSHELL, "-NoProfile -c Remove-Item §", ["a;b", "$a", "(a)", "a b", "a,b", "@a", "’"]),
        (POWERSHELL, "Remove-Item '§'", ["a'b"]),
        (of("pwsh"), '-Command "Remove-Item §"', ["a;b"]),
        (in_arguments, "cmd.exe /c a §", ["a&b"]),
        (partial(in_task_arguments, program="a.exe"), "-x §", ["%PATH%", "$(Arg0)"]),
        (partial(in_task_arguments, program='"%ComSpec%"'), "/c a §", ["a&b"]),
        (in_wql, "Id=§", ["1 OR 1=1", "", None, "Id"]),
        (in_wql, r"Name='C:\§'", ["a"]),
        (partial(in_wql, changes_matches=True), "Name LIKE '§%'", [""]),
        (in_path, r"C:\a\§\b", ["", " ", ".", "..", "\\", r"c\..", None]),
        (in_path, "§/etc", ["", " "]),
        (in_path_pattern, "/logs/§*.log", ["", "*", "a?"]),
        (in_plain_search, "§=", [""]),
        (in_regex, "^§", [""]),
    ],
)
def test_what_cannot_be_made_safe_fails_and_names_the_template(escaper, written, values):
    for value in values:
        with pytest.raises(TemplateError, match=re.escape("{{a.output}}")):
            escaped(escaper, written, value)


@pytest.mark.parametrize("escaper", [CMD, SH, in_wql, in_path, in_path_pattern, in_regex, in_replacement])
def test_a_raw_value_is_left_as_it_is(escaper):
    assert escaped(escaper, "-c §", 'a "b" & $1.*', is_raw=True) == '-c a "b" & $1.*'

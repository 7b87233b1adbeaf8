"""--help, and the manual pages and shell completion that are made from it."""

import re

import pytest
from harness import BUILD, need, run, unspool

MANUALS = BUILD / "manuals"


@pytest.fixture(scope="module")
def options():
    """Maps each command to its long options."""
    commands = re.findall(r"^  ([a-z]+)  +\S", unspool("--help").stdout, re.MULTILINE)
    assert "callers" in commands
    return {command: set(re.findall(r"^ {2,6}(?:-., )?(--[a-z][\w-]*)",
                                    unspool(command, "--help").stdout, re.MULTILINE))
            for command in commands}


def test_every_command_has_examples_and_a_manual_page(options):
    need("mandoc")
    for command, names in options.items():
        assert re.search(f"Examples?:\n.*unspool {command}", unspool(command, "--help").stdout)
        page = run("mandoc", "-Werror", "-Tascii", MANUALS / f"unspool-{command}.1").stdout
        assert names <= set(re.findall(r"--[\w-]+", re.sub(".\b", "", page)))


def complete(*words):
    script = '. "$0"; COMP_WORDS=(unspool "$@") COMP_CWORD=$#; _unspool; echo "${COMPREPLY[@]}"'
    return set(run("bash", "-c", script, MANUALS / "unspool.bash", *words).stdout.split())


def test_bash_completion(options):
    assert complete("call") == {"callers", "callees"}
    assert complete("export", "--format", "p") == complete("export", "--format", "=", "p") == {
        "pprof"}
    assert complete("report", "-i", "") == set()
    for command, names in options.items():
        assert complete(command, "--") == names


@pytest.mark.parametrize("typed, completed", [
    ("unspool fla", "unspool flame"),
    ("unspool diff --tole", "unspool diff --tolerance="),
    ("unspool record --off", "unspool record --off-cpu"),
    ("unspool export --format=spe", "unspool export --format=speedscope")])
def test_zsh_completion(typed, completed):
    need("zsh")
    script = """
        zmodload zsh/zpty
        zpty shell zsh -fi
        zpty -w shell "fpath=($1 \\$fpath); autoload compinit; compinit -uD"
        zpty -w shell 'show() { print -r "<$BUFFER>" DONE$?; exit }; zle -N show; bindkey "^T" show'
        zpty -w shell 'print READY$?'
        zpty -r shell line '*READY0*'
        zpty -wn shell "$2"$'\\t\\C-t'
        zpty -r shell line '*DONE0*'
        print -r -- $line
    """
    assert f"<{completed}" in run("zsh", "-fc", script, "zsh", MANUALS, typed, timeout=60).stdout

"""A command skips Python's slow clean-up of torch at its exit, unless a user's code may need it."""

import subprocess
import sys
from pathlib import Path

import pytest

# An empty module stands in for torch, which takes seconds to import.
PROGRAM = """
import atexit, gc, sys, types
sys.modules["torch"] = types.ModuleType("torch")
atexit.register(lambda: print("skipped" if gc.get_freeze_count() > 1000 else "cleaned"))
from holieval.cli.main import main
sys.exit(main())
"""
PLUGIN = "log = open('log.txt', 'w')\nlog.write('never closed')\ndef keeps_the_globals_in_a_cycle(): ...\n"


@pytest.mark.parametrize("has_plugin", [False, True])
def test_the_exit(has_plugin):
    Path("mine.py").write_text(PLUGIN)
    words = ["list", "--plugins", "mine.py"] if has_plugin else ["--version"]
    printed = subprocess.run([sys.executable, "-c", PROGRAM, *words], capture_output=True, text=True, check=True).stdout
    assert printed.split()[-1] == ("cleaned" if has_plugin else "skipped")
    if has_plugin:
        assert Path("log.txt").read_text() == "never closed"


@pytest.mark.reference  # only the extra `dev` has Triton
def test_triton_reports_no_leaks_and_an_error_is_still_shown():
    program = PROGRAM.replace("import atexit,", "import triton, atexit,")
    done = subprocess.run([sys.executable, "-c", program, "nonsense"], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()[-1]) == (2, "skipped")
    [line] = done.stderr.splitlines()
    assert "unknown command 'nonsense'" in line


@pytest.mark.parametrize(("name", "ending"), [("holieval-run", "skipped"), ("wrapper.py", "cleaned")])
def test_a_script_that_calls_the_command_is_a_users_code_unless_it_is_ours(name, ending):
    Path(name).write_text(PROGRAM)
    done = subprocess.run([sys.executable, name, "--version"], capture_output=True, text=True, check=True)
    assert done.stdout.split()[-1] == ending

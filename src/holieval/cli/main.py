r"""The entry points. Results go to stdout, everything else to stderr.

- Exit status 0: complete.
- Exit status 1: a run failed, or some of its requests did.
- Exit status 2: wrong usage or input.
- Exit status 3: stopped by a budget.
- Exit status 130: interrupted, by Ctrl-C or SIGTERM.

Results go to stdout, and progress to stderr. Control characters in data and replies are printed as escapes, such as
`\x1b`, as is whatever the terminal's encoding lacks. If the output's reader goes away, the command still finishes and
keeps its exit status.

In `he.run`, SIGTERM raises `KeyboardInterrupt`, unless your program has a handler of its own.
"""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from holieval.cli.terminal import terminal
from holieval.core.garbage import importing_libraries
from holieval.core.signals import sigterm_as_interrupt
from holieval.core.version import VERSION
from holieval.errors import HolievalError, InputError, ModelError, is_debugging, is_out_of_memory, nearest, unknown
from holieval.registry import has_loaded_user_code

COMMANDS = {
    "run": ("run", "evaluate models (also: holieval-run)"),
    "summarize": ("report", "write the HTML report, and print its tables (also: holieval-summarize)"),
    "serve": ("report", "serve the report, and follow runs in progress (also: holieval-server)"),
    "compare": ("compare", "tell whether one model is better than another"),
    "rescore": ("rescore", "add or repair a metric on saved runs, with no model"),
    "prompts": ("elsewhere", "write the requests, with ids, for another engine to answer"),
    "score": ("elsewhere", "score replies that were made elsewhere"),
    "export": ("export", "write results for a model card, the Hub, lm-eval's readers or Every Eval Ever"),
    "upload": ("upload", "send saved runs to S3, the Hub, W&B or a Google Sheet"),
    "fetch": ("fetch", "download what a command needs, for a machine with no network"),
    "check": ("check", "check that holieval's fast engine agrees with a model's own code on this machine"),
    "cache": ("cache", "show or prune the request cache"),
    "list": ("catalogue", "list the benchmarks"),
    "show": ("catalogue", "describe a benchmark, a description or saved runs"),
}
"""Each command's module, which has a function `<command>_command(words)` that returns the exit status."""

_OTHER_WORDS = {"eval": "run", "evaluate": "run", "report": "summarize", "ls": "list", "version": "--version"}
"""What other tools call a command, and holieval's word for it."""
_SEE_COMMANDS = "`holieval --help` lists the commands."
_OUT_OF_MEMORY = "error: out of memory. Give the command more memory, or less data at once, and repeat it."


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status. Without `argv` it is the command that started this process."""
    if argv is None:
        return _as_program(sys.argv[1:])
    words = list(argv)
    with terminal() as stdout, sigterm_as_interrupt():
        status = _status(words)
        stdout.flush()
        if isinstance(stdout.failure, BrokenPipeError):  # as after `| head`
            print("The output was cut short, since its reader closed the pipe.", file=sys.stderr)
        elif stdout.failure:
            print(f"error: cannot write the output: {stdout.failure.strerror}. Send it elsewhere.", file=sys.stderr)
            return status or 1
        return status


def _as_program(words: list[str]) -> int:
    """Runs a command in a process that ends with it."""
    atexit.register(_skip_clean_up)  # before the libraries register theirs, so that it is called after them
    return main(words)


def _skip_clean_up() -> None:
    """Spares Python the second or two in which it searches torch's objects for garbage and frees them one by one.

    Only a user's code may depend on that, to close a file that it left open.
    """
    if "torch" not in sys.modules or has_loaded_user_code():
        return
    gc.freeze()
    if "triton" in sys.modules:  # as the process ends, it would list all that was not freed as leaks
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def _status(words: list[str]) -> int:
    """The command's exit status. Whatever stops it, short of a fault in holieval itself, gets a line on stderr."""
    resuming = " Finished requests are saved; repeat the command to go on." if words[:1] == ["run"] else ""
    try:
        return _dispatch(words)
    except SystemExit as ending:  # as after --help
        if ending.code:
            raise
        return 0
    except KeyboardInterrupt:
        message, status = f"\nInterrupted.{resuming}", 130
    except Exception as error:
        if is_debugging():
            raise
        if is_out_of_memory(error) and not isinstance(error, ModelError):  # a model's error has advice of its own
            message, status = _OUT_OF_MEMORY, 1
        elif isinstance(error, HolievalError):
            message, status = f"error: {error}", error.exit_status
        elif isinstance(error, OSError) and error.strerror:
            place = f" ({error.filename})" if error.filename else ""
            message, status = f"error: {error.strerror}{place}.{resuming}", 1
        else:
            raise
    print(message, file=sys.stderr)  # only here, once the traceback has let go of the command's memory
    return status


def main_run() -> int:
    return _as_program(["run", *sys.argv[1:]])


def main_summarize() -> int:
    return _as_program(["summarize", *sys.argv[1:]])


def main_server() -> int:
    return _as_program(["serve", *sys.argv[1:]])


def _dispatch(words: list[str]) -> int:
    if words[:1] == ["--version"]:
        print(f"holieval {VERSION}")
        return 0
    if words[:1] == ["help"] and words[1:]:
        return _dispatch([words[1], "--help", *words[2:]])
    if not words or words[0] in ("-h", "--help", "help"):
        print("usage: holieval COMMAND ...\n\nEvaluate language models as HELM, lm-evaluation-harness and OLMES do.\n")
        print("\n".join(f"  {name:10} {summary}" for name, (_, summary) in COMMANDS.items()))
        print("\n`holieval COMMAND --help` describes a command. To try one that needs no download:")
        print("  holieval run --task everyday_quiz --model mock")
        return 0 if words else 2
    if words[0] not in COMMANDS:
        raise _not_a_command(words[0])
    with importing_libraries():
        module = import_module(f"holieval.cli.{COMMANDS[words[0]][0]}")
    return vars(module)[f"{words[0]}_command"](words[1:])


def _not_a_command(word: str) -> InputError:
    if word.startswith("-"):
        return InputError(f"a command must come before {word}, as in `holieval run {word} ...`. {_SEE_COMMANDS}")
    if word in _OTHER_WORDS:
        return InputError(f"unknown command {word!r}. Did you mean {_OTHER_WORDS[word]!r}?")
    return unknown("command", word, COMMANDS, "" if nearest(word, COMMANDS) else _SEE_COMMANDS)

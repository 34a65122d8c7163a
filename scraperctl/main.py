"""The entry point of `scraperctl`. It runs one command, and turns an error or signal into a message and exit code."""

import gc
import os
import signal
import sys
from contextlib import ExitStack
from typing import NoReturn

from scraperd.model.errors import BadInput, ScraperdError

_SIGNAL_EXIT_BASE = 128  # shells report death by a signal as 128 plus its number
_MAY_USE_PRIVATE_DAEMON = ("run", "try", "suggest", "repair")


def main() -> None:
    """Runs the command in `sys.argv`, and exits with its code. A closed output pipe ends the command silently."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # a signal that nohup ignores stays ignored
            signal.signal(number, _exit_on_signal)
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    try:
        code = _run()
    except KeyboardInterrupt as interrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        code = _report_error(_SIGNAL_EXIT_BASE + signal.SIGINT, "interrupted.", interrupt)
    except ScraperdError as error:
        code = _report_error(error.exit_code, str(error), error)
    except BrokenPipeError:
        code = _SIGNAL_EXIT_BASE + signal.SIGPIPE
    except OSError as error:
        code = _report_error(
            BadInput.exit_code, f"{error.filename or 'cannot write the output'}: {error.strerror or error}", error
        )
    _flush_and_exit(code)


def _run() -> int:
    """Imports and runs the command. The imports are here so that a Ctrl-C during them is handled."""
    arguments = sys.argv[1:]
    with ExitStack() as stack:
        if arguments and arguments[0] in _MAY_USE_PRIVATE_DAEMON:
            from scraperctl.private import head_start

            stack.enter_context(head_start(arguments))
        from scraperctl.commands import run_command

        code = run_command(arguments)
    sys.stdout.flush()
    return code


def _exit_on_signal(number: int, _: object) -> NoReturn:
    """Handles SIGTERM and SIGHUP by raising SystemExit.

    Half-written files are then removed, and the terminal is restored.
    """
    sys.exit(_SIGNAL_EXIT_BASE + number)


def _report_error(code: int, message: str, error: BaseException) -> int:
    """Prints the message, followed by any notes attached to the exception, and returns `code`."""
    from scraperctl.display.terminal import print_error

    print_error(" ".join(filter(None, [message, *getattr(error, "__notes__", ())])))
    return code


def _flush_and_exit(code: int) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # discard the output, or Python would flush again at exit and print an error
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    gc.freeze()  # so that the interpreter does not search every module for cycles as it exits
    sys.exit(code)

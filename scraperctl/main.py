"""The entry point of `scraperctl`. It runs one command, and turns an error or signal into a message and exit code."""

import os
import signal
import sys
from typing import NoReturn

from scraperd.model.errors import BadInput, ScraperdError

_SIGNAL_EXIT_BASE = 128  # shells report death by a signal as 128 plus its number


def main() -> None:
    """Runs the command in `sys.argv`, and exits with its code. A closed output pipe ends the command silently."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # a signal that nohup ignores stays ignored
            signal.signal(number, _exit_on_signal)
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
    from scraperctl.commands import run_command  # imported here, so that Ctrl-C during the import is handled

    code = run_command(sys.argv[1:])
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
    sys.exit(code)

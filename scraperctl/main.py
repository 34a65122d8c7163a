"""The entry point: runs one command, and turns however it ends into a message and an exit code."""

import os
import signal
import sys
from typing import NoReturn

from scraperd.model.errors import BadInput, ScraperdError

_BY_SIGNAL = 128  # as a shell counts


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # nohup's choice stands
            signal.signal(number, _unwind)
    try:
        code = _run()
    except KeyboardInterrupt as interrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        code = _fail(_BY_SIGNAL + signal.SIGINT, "interrupted.", interrupt)
    except ScraperdError as error:
        code = _fail(error.exit_code, str(error), error)
    except BrokenPipeError:
        code = _BY_SIGNAL + signal.SIGPIPE
    except OSError as error:
        code = _fail(
            BadInput.exit_code, f"{error.filename or 'cannot write the output'}: {error.strerror or error}", error
        )
    _exit(code)


def _run() -> int:
    from scraperctl.commands import run_command  # here, so that Ctrl-C during the import is handled too

    code = run_command(sys.argv[1:])
    sys.stdout.flush()
    return code


def _unwind(number: int, _: object) -> NoReturn:
    """Lets half-written files be removed and the terminal be restored."""
    sys.exit(_BY_SIGNAL + number)


def _fail(code: int, message: str, error: BaseException) -> int:
    from scraperctl.display.terminal import complain

    complain(" ".join(filter(None, [message, *getattr(error, "__notes__", ())])))
    return code


def _exit(code: int) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # else Python would try again as it exits, and complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(code)

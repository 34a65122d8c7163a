"""Serves the sample site until Ctrl-C."""

import argparse
import signal
import sys

from sample.server import USUAL_PORT, serving

parser = argparse.ArgumentParser(prog="python -m sample", description=__doc__)
parser.add_argument("--port", type=int, default=USUAL_PORT)
port = parser.parse_args().port
try:
    with serving(port) as origin:
        print(f"The sample site is at {origin}/. Ctrl-C ends it.", flush=True)
        signal.pause()
except (OSError, OverflowError) as error:
    sys.exit(f"Cannot listen on port {port}: {error}. Choose another with --port.")
except KeyboardInterrupt:
    pass

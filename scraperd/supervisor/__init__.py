"""The daemon's main process. It owns the store and the control socket, and runs the engines that do the fetching.

`daemon.py` builds and connects the parts. `planner.py` tells the engines what to work on, `dispatcher.py` handles their
messages, and `recorder.py` commits their outcomes.
"""

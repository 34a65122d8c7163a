"""What the operating system gives: paths, files, clocks, ties between processes, systemd and the log."""

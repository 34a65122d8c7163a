"""Thin wrappers around the operating system: processes, paths, settings files, the log and systemd."""

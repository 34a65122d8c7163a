"""Jobs: a task's URLs, options and outputs in one TOML file. `docs/reference/jobs.md` is their manual.

`file` reads a job, `check` validates it with no daemon, `outputs` turns its outputs into exports, and `run` runs it.
`delivery` gets each change to an output once, and `timer` has what the timer unit adds.
"""

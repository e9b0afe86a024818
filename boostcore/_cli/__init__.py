"""The `boostcore` command (see docs/command-line.md). Each subcommand has `add_arguments` and `run`."""

"""The `surefoot` command: argument parsing and printing."""

"""The command line: one subcommand for each verb."""

from coincide.cli.app import main

__all__ = ["main"]

"""The subcommands that count coincidences and list plugins."""

import click

from coincide.analyses import pair_counts, plugin_list
from coincide.cli.outputs import plot_option
from coincide.cli.verbs import command_for, json_option, show

coincidences = command_for(pair_counts.coincidences, plot_option)


@click.command()
@json_option
def plugins(as_json: bool) -> None:
    """List the detectors, kernels, estimators and criteria, and any plugin that failed to load."""
    show(plugin_list.plugins(), as_json)

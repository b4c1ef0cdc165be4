"""The subcommands for the further questions, and for the report."""

import inspect
import json
from collections.abc import Callable
from typing import Any

import click

from coincide.analyses.questions import (
    error_segments,
    model_headroom,
    row_ambiguity,
    row_growth,
    term_importance,
    term_selection,
)
from coincide.cli.outputs import check_not_input, check_plot, check_writable, plot_option, save_plot
from coincide.cli.verbs import Decorator, call, show, verb_options
from coincide.data.writing import write_table
from coincide.reporting import findings


def _command(
    verb: Callable[..., Any], *own: Decorator, write: Callable[[Any, str], None] | None = None
) -> click.Command:
    """The subcommand that prints a verb's result, draws it, and may `write` it to --output."""

    def run(as_json: bool, plot: str | None, output: str | None = None, **arguments: Any) -> None:
        check_plot(plot, arguments["by"])
        check_writable(output)
        check_not_input(output, arguments["data"])
        result = call(verb, arguments)
        if write and output:
            write(result, output)
            click.echo(f"Wrote {output}", err=True)
        save_plot(result, plot)
        show(result, as_json)

    for option in reversed([*own, plot_option, verb_options(verb)]):
        run = option(run)
    summary = (inspect.getdoc(verb) or "").split("\n\n")[0]
    return click.command(verb.__name__.replace("_", "-"), help=summary)(run)


def _write_rows(result: Any, path: str) -> None:
    columns = result.table()
    write_table(path, columns | {"disagreeing": list(map(json.dumps, columns["disagreeing"]))})


def _predictions(required: bool) -> Decorator:
    line = "A model's held-out classes, or its probabilities of the second of two."
    return click.option("--predictions", metavar="COLUMN", required=required, help=line)


def _output(line: str, **settings: Any) -> Decorator:
    return click.option("--output", "-o", metavar="FILE", help=line, **settings)


importance = _command(term_importance.importance)
select = _command(term_selection.select)
ambiguity = _command(
    row_ambiguity.ambiguity, _output("Write every row as CSV, TSV or Parquet."), write=_write_rows
)
segments = _command(error_segments.segments)
learning_curve = _command(row_growth.learning_curve)
headroom = _command(model_headroom.headroom, _predictions(required=True))
report = _command(
    findings.report,
    _predictions(required=False),
    _output("The HTML file.", default="report.html", show_default=True),
    write=lambda result, path: result.save(path),
)

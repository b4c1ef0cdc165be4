"""The subcommand for the minimum error."""

from coincide.analyses import minimum_error
from coincide.cli.verbs import command_for

bayes_error = command_for(minimum_error.bayes_error)

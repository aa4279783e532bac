"""The entry point: registration of the commands, error reporting and exit status."""

import gc
import logging
import sys
from collections.abc import Callable
from functools import cache
from typing import Annotated, NoReturn

import typer

from topicweave.cli.commands.annotate import annotate_images
from topicweave.cli.commands.demo import run_demo
from topicweave.cli.commands.evaluate import evaluate_model
from topicweave.cli.commands.fit import fit_model
from topicweave.cli.commands.graph import show_topic_graph
from topicweave.cli.commands.label import run_labelling_app
from topicweave.cli.commands.network import export_network
from topicweave.cli.commands.report import write_report
from topicweave.cli.commands.sample import sample_documents
from topicweave.cli.commands.similar import find_similar_documents
from topicweave.cli.commands.suggest import suggest_links
from topicweave.cli.commands.topics import show_topics
from topicweave.cli.commands.transform import transform_documents
from topicweave.cli.commands.trends import show_trends
from topicweave.cli.commands.tune import tune_model
from topicweave.cli.option_names import translate_parameter_names
from topicweave.cli.options.groups import GroupedCommand, expand_option_groups
from topicweave.cli.output import print_status
from topicweave.cli.process import exit_process, install_signal_handlers, protect_standard_streams
from topicweave.io.file_access import track_file_access
from topicweave.utils.messages import InputError, logger
lazy import topicweave

# At the default threshold, garbage collection during imports takes a tenth of a short command's time.
GC_THRESHOLD = 50_000
COMMANDS: dict[str, Callable[..., None]] = {
    "demo": run_demo,
    "fit": fit_model,
    "topics": show_topics,
    "report": write_report,
    "graph": show_topic_graph,
    "trends": show_trends,
    "transform": transform_documents,
    "similar": find_similar_documents,
    "suggest": suggest_links,
    "sample": sample_documents,
    "annotate": annotate_images,
    "network": export_network,
    "label": run_labelling_app,
    "evaluate": evaluate_model,
    "tune": tune_model,
}

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for name, command in COMMANDS.items():
    app.command(name, cls=GroupedCommand)(expand_option_groups(command))


@app.callback(invoke_without_command=True)
def handle_global_options(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    """Find the topics of a collection of documents, and predict the links of new documents."""
    if context.invoked_subcommand is None:
        typer.echo(topicweave.__version__ if version else context.get_help())


class _StderrLogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _print_message(record.getMessage())


def run_command_line(arguments: list[str]) -> int:
    """Run a command and return its exit status. An error is reported as one line on stderr."""
    handler = _StderrLogHandler()
    logger.addHandler(handler)
    try:
        with track_file_access():
            return app(arguments, prog_name="topicweave", standalone_mode=False) or 0
    except typer.TyperException as error:
        return _report_error(f"{error.format_message().rstrip('.')}. See --help.", 2)
    except InputError as error:
        return _report_error(str(error))
    except MemoryError:
        return _report_error("There is not enough memory. Use fewer topics, words or documents.")
    except OSError as error:
        return _report_error(f"{error.filename or 'Reading or writing failed'}: {error.strerror or error}.")
    finally:
        logger.removeHandler(handler)


def main() -> NoReturn:
    gc.set_threshold(GC_THRESHOLD)
    protect_standard_streams()
    status = 130  # The status after SIGINT.
    try:
        install_signal_handlers()
        status = run_command_line(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        pass
    except OSError:  # stdout is a file on a full disk.
        status = 1
    sys.stderr.flush()
    exit_process(status)


@cache
def list_option_names() -> frozenset[str]:
    commands = vars(typer.main.get_command(app))["commands"].values()
    parameters = [parameter for command in commands for parameter in command.params]
    return frozenset(name for parameter in parameters for name in (*parameter.opts, *parameter.secondary_opts))


def _print_message(message: str) -> None:
    print_status(translate_parameter_names(message, list_option_names()) if "`" in message else message)


def _report_error(message: str, status: int = 1) -> int:
    _print_message(f"Error: {message}")
    return status

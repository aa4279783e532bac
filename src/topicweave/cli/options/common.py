"""Single arguments and options that several commands share, and helpers to declare and check options."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated

from typer import Argument, Option
from typer.models import OptionInfo

from topicweave.cli.option_names import get_option_name
from topicweave.utils.messages import InputError

MODEL_HEADING, EXECUTION_HEADING = "Model", "Execution"
TOPIC_COUNT_HELP = "The number of topics.  [default for texts: 20, or fewer for under 80 documents]"


def make_option(metavar: str, help: str, heading: str | None = None) -> OptionInfo:
    """Declare an option that takes a value. ``heading`` overrides that of its group in the help."""
    return Option(metavar=metavar, help=help, rich_help_panel=heading)


DocumentsArgument = Annotated[
    list[Path], Argument(metavar="DOCS", help="A table or its shards, a directory of text files, or LDA-C counts.")
]
ModelFileArgument = Annotated[Path, Argument(metavar="MODEL", help="A model file written by fit.")]
OutputOption = Annotated[
    Path | None, make_option("FILE", "Write the table to a .csv, .tsv, .jsonl, .parquet or .xlsx file.")
]
PlotOption = Annotated[Path | None, make_option("FILE", "Also write a plot to a .png, .svg or .pdf file.")]
KeepOption = Annotated[list[str] | None, make_option("COLUMNS", "Add metadata columns, such as title,year.")]
TopicOption = Annotated[list[str] | None, make_option("K", "Select a topic by number or name. Repeatable.")]
TitleColumnOption = Annotated[str | None, make_option("NAME", "The column of titles.  [default: detected by name]")]
LevelOption = Annotated[float | None, make_option("X", "The confidence level of the intervals.  [default: 0.95]")]
ClusterOption = Annotated[
    str | None, make_option("NAME", "Cluster the standard errors by this column, as well as by source document.")
]
ThreadsOption = Annotated[
    int | None, make_option("N", "The number of threads.  [default: all cores]", EXECUTION_HEADING)
]
AlphaOption = Annotated[float | None, make_option("X", "The document-topic prior.  [default: learned]", MODEL_HEADING)]
RhoOption = Annotated[
    float | None, make_option("X", "For rtm: the weight of the non-links.  [default: their number]", MODEL_HEADING)
]


def split_comma_lists(values: list[str] | None) -> list[str]:
    """Flatten the values of a repeatable option, each of which may be a comma-separated list."""
    return [name.strip() for value in values or [] for name in value.split(",") if name.strip()]


def collect_option_paths(*groups: object) -> list[Path]:
    return [value for group in groups for value in vars(group).values() if isinstance(value, Path)]


def get_explicit_options(group: object) -> dict[str, object]:
    """Return the fields of the dataclass ``group`` that differ from their defaults."""
    return {name: value for name, value in vars(group).items() if value not in (getattr(type(group), name), [])}


def reject_explicit_options(group: object, subject: str, allowed: Collection[str] = ()) -> None:
    """Raise ``InputError`` if an option of ``group`` that is not in ``allowed`` was set."""
    for name in get_explicit_options(group):
        if name not in allowed:
            raise InputError(f"{get_option_name(name)} does not apply to {subject}.")


def drop_none_values[Value](**values: Value | None) -> dict[str, Value]:
    return {name: value for name, value in values.items() if value is not None}

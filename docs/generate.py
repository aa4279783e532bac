"""Write api.md and commands.md from the docstrings and the command line's help. `make docs` runs this."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import typer
from docstring_parser import Docstring, DocstringParam, DocstringRaises, DocstringStyle, parse

import topicweave as tw
from topicweave.cli.main import app
from topicweave.model_selection.results import Evaluation
from topicweave.model_selection.tuning import Tuning
from topicweave.models.base import TextModel
from topicweave.models.core import CoreModel
from topicweave.visualization.report.page import Report

GENERATED_NOTE = "`make docs` writes this page from the code."
#: Classes that functions return, and that are not in ``tw.__all__``.
RESULT_CLASSES = Evaluation, Tuning, Report, tw.datasets.PlantedNetwork
#: Users do not call the constructors of these, so the page omits their signatures.
CLASSES_WITHOUT_SIGNATURE = *RESULT_CLASSES, tw.Corpus, tw.Links, tw.DiskCounts, tw.Images, tw.InputError
#: Each section of the page, with the packages whose names it lists.
API_SECTIONS = {
    "Models": ("models", "recommender"),
    "Evaluation and reports": ("model_selection", "visualization"),
    "Data sets": ("datasets",),
    "Documents, links and images": ("corpus", "graph", "text", "readers", "images"),
    "Output and messages": ("io", "utils"),
}
#: Base classes that get no heading. Their members are listed under the class that is composed of them.
INLINED_BASE_SUFFIXES = "Mixin", "Delegates", "CoreModel", "ImageModel"
MIN_SHARED_OPTIONS = 3

#: Pairs of an option and its help text.
type OptionRows = list[tuple[str, str]]


def render_api_page() -> str:
    public = [getattr(tw, name) for name in tw.__all__ if name != "datasets"]
    public += [getattr(tw.datasets, name) for name in tw.datasets.__all__] + list(RESULT_CLASSES)
    bases = {base for item in public if inspect.isclass(item) for base in list_documented_bases(item)} - {*public}
    sections: dict[str, list[Any]] = {title: [] for title in API_SECTIONS}
    for item in sorted(
        {*public, *bases}, key=lambda item: (item in bases, inspect.isfunction(item), item.__name__.lower())
    ):
        module = (list_subclasses(item, public)[0] if item in bases else item).__module__.removeprefix("topicweave.")
        sections[next(title for title, packages in API_SECTIONS.items() if module.startswith(packages))].append(item)
    blocks = [
        "# Python reference",
        f"{GENERATED_NOTE} After `import topicweave as tw`, the names are in `tw`, and the data sets in `tw.datasets`. "
        "The page also lists base classes, for the members that models share, and the classes that functions return.",
        "\n".join(
            f"- **{title}:** {format_links(item.__name__ for item in items)}" for title, items in sections.items()
        ),
    ]
    for title, items in sections.items():
        blocks.append(f"## {title}")
        for item in items:
            blocks.append(f"### {item.__name__}")
            if item in bases:
                blocks.append(f"A base class of {format_links(cls.__name__ for cls in list_subclasses(item, public))}.")
            elif item not in CLASSES_WITHOUT_SIGNATURE:
                blocks.append(f"`{item.__name__}{format_signature(item)}`")
            blocks += render_docstring(item)
            if inspect.isclass(item):
                blocks += render_members(item)
    return "\n\n".join(blocks) + "\n"


def list_subclasses(base: type, public: list[Any]) -> list[type]:
    return sorted((item for item in public if inspect.isclass(item) and base in item.__mro__), key=lambda c: c.__name__)


def list_package_bases(cls: type) -> list[type]:
    return [base for base in cls.__mro__[1:] if base.__module__.startswith("topicweave")]


def list_documented_bases(cls: type) -> list[type]:
    """Return the base classes that have a heading on the page."""
    bases = (base for base in list_package_bases(cls) if not base.__name__.endswith(INLINED_BASE_SUFFIXES))
    return [base for base in bases if get_public_members(base)]


def get_public_members(cls: type) -> dict[str, Any]:
    """Return the public methods and properties of ``cls`` and of the inlined bases that it adds."""
    bases = list_package_bases(cls)
    inlined = [base for base in bases if base.__name__.endswith(INLINED_BASE_SUFFIXES)]
    inherited = {ancestor for base in bases if base not in inlined for ancestor in base.__mro__}
    if not issubclass(cls, TextModel):  # Every model lists the members of CoreModel once, under TextModel.
        inherited.add(CoreModel)
    members = {}
    for owner in reversed([cls, *(base for base in inlined if base not in inherited)]):
        for name, member in vars(owner).items():
            if not name.startswith("_") and (
                inspect.isfunction(getattr(member, "__func__", member)) or is_attribute(member)
            ):
                members[name] = member
    return members


def is_attribute(member: object) -> bool:
    return isinstance(member, property | cached_property)


def render_members(cls: type) -> list[str]:
    """Return the links to the bases, and a list of the methods and attributes. Equal docstrings share one item."""
    documented = {name for parameter in parse_docstring(cls).params for name in parameter.arg_name.split(", ")}
    names_by_text = defaultdict(list)
    for name, member in sorted(get_public_members(cls).items(), key=lambda item: (is_attribute(item[1]), item[0])):
        if name in documented:
            continue
        prefix = f"{cls.__name__}." if isinstance(member, classmethod | staticmethod) else ""
        member = getattr(member, "__func__", member)
        has_signature = not is_attribute(member) and inspect.signature(member).return_annotation is not NoReturn
        text = "\n".join(render_docstring(member, f"{cls.__name__}.{name}"))
        names_by_text[text].append(f"`{prefix}{name}{format_signature(member) if has_signature else ''}`")
    items = [f"- {', '.join(names)}: " + text.replace("\n", "\n  ") for text, names in names_by_text.items()]
    bases = [base.__name__ for base in list_documented_bases(cls)]
    blocks = [f"It also has the members of {format_links(bases)}."] if bases else []
    return [*blocks, "**Members**", "\n".join(items)] if items else blocks


def format_signature(function: Any) -> str:
    """Format the signature without annotations, because the docstrings state the types."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name not in ("self", "cls")]
    return str(inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters]))


def parse_docstring(item: Any, name: str | None = None) -> Docstring:
    if not item.__doc__:
        raise LookupError(f"{name or item.__name__} has no docstring.")
    return parse(item.__doc__, DocstringStyle.NUMPYDOC)


def render_docstring(item: Any, name: str | None = None) -> list[str]:
    """Return a docstring's description, and a list of its parameters, attributes, result and exceptions."""
    docstring = parse_docstring(item, name)
    description = convert_to_markdown(" ".join(filter(None, [docstring.short_description, docstring.long_description])))
    entries = render_entries(docstring)
    for base in list_documented_bases(item) if inspect.isclass(item) and entries else []:
        if render_entries(parse_docstring(base)) == entries:
            return [f"{description} Its parameters are those of {format_link(base.__name__)}."]
    return [description, entries] if entries else [description]


def render_entries(docstring: Docstring) -> str:
    lines = []
    for entry in docstring.meta:
        type_name = getattr(entry, "type_name", None)  # Sections such as Notes have none.
        suffix = "" if type_name in (None, "optional") else f" ({type_name})"
        if isinstance(entry, DocstringParam):
            label = f"`{entry.arg_name}`".replace(", ", "`, `") + suffix
        elif isinstance(entry, DocstringRaises):
            label = f"Raises `{type_name}`"
        else:
            label = entry.args[0].capitalize() + suffix
        lines.append(convert_to_markdown(f"- {label}" + (f": {entry.description}" if entry.description else "")))
    return "\n".join(lines)


def convert_to_markdown(text: str) -> str:
    """Convert reStructuredText to one line of Markdown."""
    text = re.sub(r":(?:class|func):`(?:topicweave\.)?(\w+)`", lambda match: format_link(match[1]), text)
    return " ".join(re.sub(r":\w+:(?=`)", "", text).replace("``", "`").split())


def render_commands_page() -> str:
    """Render the command reference. Typer's own Markdown would repeat some forty shared options per command."""
    group: Any = typer.main.get_command(app)
    context = typer.Context(group)
    commands = {name: group.get_command(context, name) for name in group.list_commands(context)}
    panels = {name: group_options_by_heading(command, context) for name, command in commands.items()}
    shared = find_shared_options(list(panels.values()))
    blocks = [
        "# Command reference",
        f"{GENERATED_NOTE} `topicweave COMMAND --help` prints the same, and `topicweave --version` the version.",
        format_links(commands),
    ]
    for name, command in commands.items():
        arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
        usage = [
            argument.metavar if argument.required else f"[{argument.metavar.strip('[]')}]" for argument in arguments
        ]
        rows = [row for heading, rows in panels[name].items() for row in rows if row not in shared.get(heading, ())]
        blocks += [f"## {name}", f"`{' '.join(['topicweave', name, *usage, '[OPTIONS]'])}`"]
        blocks += [escape_markdown(command.help), render_table(rows)]
        if shared_headings := [heading for heading in shared if heading in panels[name]]:
            blocks.append(f"It also takes the options under {format_links(shared_headings)}.")
    blocks.append("## Shared options" if shared else "")
    for heading, rows in shared.items():
        blocks += [f"### {heading}", render_table(rows)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def find_shared_options(commands: list[dict[str, OptionRows]]) -> dict[str, OptionRows]:
    """Return, by heading, the options that all commands with that heading have, if there are enough of them."""
    shared = {}
    for heading in dict.fromkeys(heading for panels in commands for heading in panels if heading):
        reference_rows, *others = (panels[heading] for panels in commands if heading in panels)
        common_rows = [row for row in reference_rows if all(row in rows for rows in others)]
        if others and len(common_rows) >= MIN_SHARED_OPTIONS:
            shared[heading] = common_rows
    return shared


def group_options_by_heading(command: Any, context: typer.Context) -> dict[str, OptionRows]:
    """Return a command's options by heading. The heading "" has the arguments, and then the ungrouped options."""
    panels: dict[str, OptionRows] = {"": []}
    for parameter in sorted(command.params, key=lambda parameter: parameter.param_type_name != "argument"):
        name, text = parameter.get_help_record(context)
        if parameter.param_type_name == "argument":
            panels[""].append((parameter.metavar.strip("[]"), text))
        else:
            panels.setdefault(parameter.rich_help_panel or "", []).append((name, text))
    return panels


def render_table(rows: OptionRows) -> str:
    lines = ["| `{}` | {} |".format(name.replace("|", "\\|"), escape_markdown(text)) for name, text in rows]
    return "\n".join(["| Option | Meaning |", "|---|---|", *lines]) if lines else ""


def escape_markdown(text: str) -> str:
    return re.sub(r"([|<*])", r"\\\1", " ".join(text.replace("\b", "").split()))


def format_links(headings: Iterable[str]) -> str:
    return ", ".join(map(format_link, headings))


def format_link(heading: str) -> str:
    anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
    return f"[{heading}](#{anchor})"


PAGES = {"api.md": render_api_page, "commands.md": render_commands_page}

if __name__ == "__main__":
    for file_name, render_page in PAGES.items():
        Path(__file__).with_name(file_name).write_text(render_page(), encoding="utf-8", newline="\n")

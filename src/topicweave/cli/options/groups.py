"""Option groups: a dataclass declares options that several commands share, listed under its ``HEADING``."""

import copy
import dataclasses
import functools
import inspect
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any, get_args

from typer.core import TyperCommand


class GroupedCommand(TyperCommand):
    """A command whose help lists options under headings. Typer does that only with Rich, which is slow to import."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Reject a repeated single-value option, of which Typer would keep only the last value."""
        _, _, occurrences = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter[Any](occurrences).items():
            if count > 1 and not option.multiple and (option.secondary_opts or not option.is_flag):
                names = " or ".join(option.opts + option.secondary_opts)
                ctx.fail(f"{names} is given {count} times, but takes one value. Give it once")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            name, text = parameter.get_help_record(ctx) or ("", "")
            if parameter.param_type_name == "argument":
                sections["Arguments"].append((parameter.metavar or name, text))
            else:
                heading = getattr(parameter, "rich_help_panel", None) or "Options"
                sections.setdefault(heading, []).append((name, text))
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap ``command`` so that Typer sees the fields of each dataclass parameter as separate options."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, type] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        group = parameter.annotation
        if isinstance(group, type) and dataclasses.is_dataclass(group):
            groups[name] = group
            heading = getattr(group, "HEADING", None)
            parameters.extend(_set_help_panel(heading, field) for field in inspect.signature(group).parameters.values())
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def wrapper(**values: object) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in dataclasses.fields(group)})
        command(**values)

    wrapper.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
    )
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def _set_help_panel(heading: str | None, parameter: inspect.Parameter) -> inspect.Parameter:
    value_type, option = get_args(parameter.annotation)
    option = copy.copy(option)  # Other groups may use the same option.
    option.rich_help_panel = option.rich_help_panel or heading
    return parameter.replace(annotation=Annotated[value_type, option])

"""Translation of the Python parameter names in a message to command-line options."""

import re
from collections.abc import Collection

#: Parameters whose option has another name. A parameter such as `max_iter` becomes ``--max-iter`` without an entry.
#: A key of the form ``function(parameter)`` is for a name that means different things in different functions.
OPTION_BY_PARAMETER = {
    "n_components": "--topics",
    "random_state": "--seed",
    "n_jobs": "--threads",
    "doc_topic_prior": "--alpha",
    "topic_word_prior": "--word-prior",
    "times": "--time",
    "ids": "--id",
    "column": "--by",
    "y": "--label-column",
    "find_topics": "--find",
    "read_links(sheet)": "--links-sheet",
    "links_from_column(column)": "--links-column",
    "from_labels(source)": "--label-column",
    "from_labels(ignore)": "--ignore-label",
    "from_labels(separator)": "--label-separator",
}
#: Matches `name`, `function(name)` and `name=value`.
PARAMETER_PATTERN = re.compile(r"`(\w+(?:\(\w+\))?)(?:=([^`]*))?`")
_QUOTED_WORD_PATTERN = re.compile(r"""^(['"])([\w.-]+)\1$""")


def get_option_name(parameter: str) -> str:
    return OPTION_BY_PARAMETER.get(parameter, "--" + parameter.replace("_", "-"))


def translate_parameter_names(message: str, options: Collection[str]) -> str:
    """Replace each `name` or `name=value` in ``message`` that corresponds to one of ``options``."""

    def translate_match(match: re.Match[str]) -> str:
        option, value = get_option_name(match[1]), match[2]
        if value == "False":
            option = "--no-" + option.removeprefix("--")
        if option not in options:
            return match[0]
        if value in (None, "", "True", "False"):
            return option
        return f"{option} {'none' if value == 'None' else _QUOTED_WORD_PATTERN.sub(r'\2', value)}"

    return PARAMETER_PATTERN.sub(translate_match, message)

"""The topic palette, the stylesheet and the other assets that the report and the labelling app share."""

from importlib.resources import files

# The first six are from the Okabe-Ito palette. Each later colour maximizes the minimum distance to the earlier ones
# under normal vision, protanopia, deuteranopia and tritanopia.
TOPIC_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#994477", "#CCDD66", "#005555", "#7788EE"),
    *("#BB3333", "#FFAABB", "#0044AA", "#999955", "#663333", "#EECCAA", "#333355", "#33E6E6", "#557755", "#443300"),
)  # fmt: skip
# Black and white text have the same WCAG contrast ratio on a background of this relative luminance.
_CONTRAST_LUMINANCE_THRESHOLD = 0.179


def read_asset(path: str) -> str:
    """Read a text file at ``path``, relative to this package."""
    return files(__package__).joinpath(path).read_text(encoding="utf-8")


def build_stylesheet() -> str:
    """Return theme.css, plus a class ``topic-N`` for each colour that sets ``--topic`` and the text's ``--on-topic``.

    Topic k has colour ``k % len(TOPIC_COLOURS)``. Colours repeat, so a page must also show the topic's number.
    """
    rules = "".join(
        f".topic-{index} {{ --topic: {colour}; --on-topic: {_choose_text_colour(colour)}; }}\n"
        for index, colour in enumerate(TOPIC_COLOURS)
    )
    return f"{read_asset('theme.css')}{rules}:root {{ --colour-count: {len(TOPIC_COLOURS)}; }}\n"


def _choose_text_colour(background: str) -> str:
    red, green, blue = (((value / 255 + 0.055) / 1.055) ** 2.4 for value in bytes.fromhex(background[1:]))
    return "#000" if 0.2126 * red + 0.7152 * green + 0.0722 * blue > _CONTRAST_LUMINANCE_THRESHOLD else "#fff"

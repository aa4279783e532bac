"""The ``Report`` class, and the rendering of the template, styles, scripts and data into one HTML file."""

import base64
import gzip
import hashlib
import html
import json
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from topicweave.io.atomic import check_writable, open_atomic
from topicweave.io.files import PathLike
from topicweave.utils.messages import InputError, log_warning
from topicweave.visualization.report.formatting import JsonObject
from topicweave.visualization.theme import TOPIC_COLOURS, build_stylesheet, read_asset

STYLESHEETS = "page", "charts", "topics", "documents", "network", "graph-and-time"
#: These follow dom.js in one module scope. The order of the views is the order of the tabs.
SCRIPTS = (
    *("utils", "state", "topic-labels", "charts", "topic-map", "document-links", "document-cards", "pan-zoom"),
    *("network-plot", "topics-view", "documents-view", "network-view", "graph-view", "time-view", "groups-view"),
    *("about-view", "main"),
)
NOTEBOOK_HEIGHT = 820  # In pixels.


@dataclass(frozen=True, repr=False)
class Report:
    """A self-contained HTML page. A model's ``report`` method creates it, and a notebook displays it.

    Attributes
    ----------
    html : str
        The source of the page.
    has_texts : bool
        Whether the page contains the documents' texts.
    columns : tuple of str
        The metadata columns whose values the page contains.
    """

    html: str
    has_texts: bool
    columns: tuple[str, ...] = ()

    def save(self, path: PathLike) -> None:
        """Write the page atomically, and log a warning that names the metadata columns that it contains.

        Parameters
        ----------
        path : path
            The file to write. Its name must end in .html or .htm.

        Raises
        ------
        InputError
            If ``path`` has another suffix or is not writable.
        """
        validate_report_path(path)
        with open_atomic(path) as file:
            file.write(self.html.encode())
        if self.columns:
            log_warning(f"The report contains the metadata columns {self._format_columns()}.", "report_metadata")

    def _format_columns(self) -> str:
        return ", ".join(map(repr, self.columns))

    def __str__(self) -> str:
        return self.html

    def __repr__(self) -> str:
        columns = f", with the columns {self._format_columns()}" if self.columns else ""
        return f"<Report: {len(self.html) / 1e6:.1f} MB{columns}. Write it with save(path).>"

    def _repr_html_(self) -> str:
        # An iframe isolates the page's styles and scripts from the notebook's.
        return (
            f'<iframe title="Topic report" sandbox="allow-scripts allow-downloads" width="100%" '
            f'height="{NOTEBOOK_HEIGHT}" style="border: 1px solid #dfe3ea" srcdoc="{html.escape(self.html)}"></iframe>'
        )


def validate_report_path(path: PathLike) -> None:
    """Require a writable HTML path. Browsers need the suffix, and it prevents overwriting a model or a table."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so its file name must end in .html, but it is {path}.")
    check_writable(path)


def render_page(data: JsonObject, **template_variables: object) -> str:
    """Render page.html, with ``data`` embedded as base64 of gzipped JSON."""
    script = "\n".join(map(read_asset, ["dom.js", *(f"report/assets/{name}.js" for name in SCRIPTS)]))
    content = json.dumps(data | {"colours": TOPIC_COLOURS}, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    page = environment.from_string(read_asset("report/assets/page.html")).render(
        template_variables,
        data=data,
        style=build_stylesheet() + "".join(read_asset(f"report/assets/{name}.css") for name in STYLESHEETS),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        encoded_data=base64.b64encode(gzip.compress(content.encode(errors="replace"), 6, mtime=0)).decode(),
    )
    return page.encode(errors="replace").decode()  # A file name in a title or a warning may have lone surrogates.

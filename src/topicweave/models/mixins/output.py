"""Writing a fitted model to a model file or an HTML report."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from topicweave.io.archive import write_archive
from topicweave.io.files import PathLike
from topicweave.models.core import CoreModel
from topicweave.models.persistence.redaction import select_saved_state
from topicweave.models.persistence.serialization import serialize_estimator
from topicweave.models.rendering import load_renderer
from topicweave.utils.messages import report_progress


class OutputMixin(CoreModel):
    """The methods that write a fitted model to a file."""

    def save(
        self, path: PathLike, *, texts: bool = True, keep: str | Sequence[str] | None = None, keep_counts: bool = False
    ) -> None:
        """Write the model to one file, atomically. :func:`topicweave.load` reads it.

        Absolute paths in ids, metadata and warnings are written as relative paths.

        Parameters
        ----------
        path : path
            The file to write.
        texts : bool, default True
            False omits the training texts, the metadata, the annotators' names and the warnings. It also
            omits each document's word counts, except from a recommender, which needs them to score links.
        keep : str or list of str, optional
            The metadata columns to write. The default is all of them, or none if ``texts`` is False.
        keep_counts : bool, default False
            Write the word counts although ``texts`` is False. ``partial_fit`` and coherence need them.
        """
        header = serialize_estimator(self, self._seed) | {"sizes": self._topic_model._get_axis_sizes()}
        sections = select_saved_state(self._state, texts=texts, keep=keep, keep_counts=keep_counts).to_sections()
        report_progress("Saving")
        write_archive(path, header, sections)

    def report(
        self,
        path: PathLike | None = None,
        *,
        texts: bool = True,
        documents: int | None = None,
        by: str | Sequence[str] = (),
        title: str | None = None,
        title_column: str | None = None,
        keep: str | Sequence[str] | None = None,
    ) -> Any:
        """Build a self-contained HTML page for exploring the model.

        Parameters
        ----------
        path : path, optional
            An .html file to write the page to.
        texts : bool, default True
            False includes only aggregates over at least five source documents, and nothing about a single one.
        documents : int, optional
            The maximum number of documents on the page. The default is up to 3,000.
        by : str or list of str
            Columns to compare topics by. The default is the columns that have few distinct values.
        title, title_column : str, optional
            The page's heading, and the column of the documents' titles.
        keep : str or list of str, optional
            The metadata columns to show for each document. The default is the title and the categories.

        Returns
        -------
        Report
            The page. A notebook displays it, and its ``save`` method writes it.
        """
        return load_renderer("report")(
            self, path, texts=texts, documents=documents, by=by, title=title, title_column=title_column, keep=keep
        )

    @property
    @abstractmethod
    def _seed(self) -> int:
        """The seed of all of the fit's randomness."""

    def _get_axis_sizes(self) -> dict[str, int]:
        """Return the axis lengths for the file's header, against which the sections are validated."""
        return {"K": len(self.components_), "V": self.n_features_in_, "D": len(self.ids_)}

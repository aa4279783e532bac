"""Options for reading images and for the image models."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import topicweave as tw
from topicweave.cli.options.common import make_option, reject_explicit_options
from topicweave.cli.options.inputs import ReaderOptions, unwrap_single_path
from topicweave.cli.saved_models import Estimator
from topicweave.utils.messages import InputError, report_progress
lazy from topicweave.io.files import read_file
lazy from topicweave.models.persistence.schema import ImageFiles
lazy from topicweave.readers.formats.ldac import find_ldac_file, is_ldac

# The fields of ReaderOptions that also apply to a table of image files.
_SHARED_READER_OPTIONS = ("text", "id", "encoding", "sheet")


@dataclass(frozen=True)
class ImageReaderOptions:
    """The arguments of ``read_images``."""

    HEADING = "Images"

    file_column: Annotated[str | None, make_option("NAME", "The column of image file names.")] = None
    image_folder: Annotated[
        Path | None, make_option("DIRECTORY", "The directory of those files.  [default: that of the table]")
    ] = None
    skip_unreadable: Annotated[bool, Option("--skip-unreadable", help="Skip missing, corrupt or huge images.")] = False

    def read_images(self, source: list[Path], reader: ReaderOptions, **arguments: Any) -> tw.Images:
        reject_explicit_options(reader, "image files", allowed=_SHARED_READER_OPTIONS)
        report_progress("Listing images")
        options = vars(self) | {name: getattr(reader, name) for name in _SHARED_READER_OPTIONS} | arguments
        return tw.read_images(unwrap_single_path(source), **options)

    def read_counts(self, source: list[Path], reader: ReaderOptions) -> tw.Corpus:
        reject_explicit_options(self, "counts of visual words")
        return reader.read_corpus(source)

    def read_model_input(self, model: Estimator, source: list[Path], reader: ReaderOptions) -> tw.Images | tw.Corpus:
        """Read ``source`` in the form that ``model`` was fitted on: image files, or counts of visual words."""
        if (files := model._state.get(ImageFiles)) is not None:
            return self.read_images(source, reader, prefer_file=files.features.file_column)
        if not isinstance(model, tw.SceneModel):
            raise InputError("The model was fitted in Python on features of your own, and accepts only those features.")
        if not is_ldac_input(source):
            raise InputError("The model was fitted on counts of visual words, and takes only those, as an LDA-C file.")
        return self.read_counts(source, reader)


@dataclass(frozen=True)
class ImageModelOptions:
    """The parameters that only image models have."""

    HEADING = ImageReaderOptions.HEADING

    n_regions: Annotated[int | None, make_option("N", "The approximate region count.  [default: 12]")] = None
    codebook_size: Annotated[int | None, make_option("N", "For scene: the visual word count.  [default: 400]")] = None
    decision: Annotated[str | None, make_option("NAME", "For scene: discriminative (default) or generative.")] = None


def is_ldac_input(source: list[Path]) -> bool:
    path = source[0]
    return find_ldac_file(path) is not None if path.is_dir() else is_ldac(read_file(path))

"""The base class of the image models: input resolution and contact sheets."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import polars as pl
lazy from matplotlib.figure import Figure

from topicweave.corpus.corpus import DocumentsLike
from topicweave.images.collection import Images
from topicweave.images.reader import ImagesLike, resolve_image_input
from topicweave.io.files import PathLike
from topicweave.models.mixins.similarity import SimilarityMixin
from topicweave.models.persistence.schema import ImageFiles
from topicweave.models.rendering import MAX_CONTACT_SHEET_IMAGES, ImagePanel, load_renderer
from topicweave.utils.messages import InputError, log_warning
lazy from topicweave.images.regions import segment_image


class ImageModel(SimilarityMixin):
    """The base class of the estimators that take image files or precomputed image features."""

    _COMPARES_WORDS = False
    #: The input of a model that was not fitted on image files, for error messages.
    _FEATURE_DESCRIPTION: ClassVar[str]

    @abstractmethod
    def annotate(self, images: ImagesLike, /, top: int = 1) -> pl.DataFrame:
        """Predict the ``top`` words or classes of each image."""

    def _resolve_input(self, X: ImagesLike) -> Images | DocumentsLike:
        """Return the ``Images`` that ``X`` names, or else ``X`` as precomputed features."""
        files = self._state.get(ImageFiles)
        source = resolve_image_input(X, None if files is None else files.features.file_column)
        if isinstance(source, Images) and files is None:
            raise InputError(f"The model was fitted on {self._FEATURE_DESCRIPTION}, so it cannot read image files.")
        return source

    def _draw_contact_sheet(
        self,
        X: ImagesLike,
        path: PathLike | None,
        top: int,
        column: str,
        name_regions: Callable[[Images], pl.DataFrame] | None = None,
    ) -> Figure:
        """Draw each image above its values in ``column`` of ``annotate``."""
        if not isinstance(images := self._resolve_input(X), Images):
            raise InputError("A contact sheet needs image files, but got precomputed features.")
        if len(images) > MAX_CONTACT_SHEET_IMAGES:
            message = f"The contact sheet has the first {MAX_CONTACT_SHEET_IMAGES} of the {len(images):,} images."
            log_warning(message, "contact_sheet_truncated")
            images = images[:MAX_CONTACT_SHEET_IMAGES]
        captions = _group_by_image(self.annotate(images, top), column)
        panels = [
            ImagePanel(file, image_id, ", ".join(captions[image_id]))
            for file, image_id in zip(images.paths, images.ids, strict=True)
        ]
        if name_regions is not None:
            region_names = _group_by_image(name_regions(images), "word")
            n_regions = self._state[ImageFiles].features.size
            panels = [
                panel._replace(regions=segment_image(panel.path, n_regions)[1], region_names=region_names[panel.name])
                for panel in panels
            ]
        return load_renderer("contact_sheet")(panels, path)


def _group_by_image(table: pl.DataFrame, column: str) -> dict[str, list[str]]:
    """Map each image id in ``table`` to its values in ``column``, as strings."""
    return dict(table.group_by("document").agg(pl.col(column).cast(pl.String)).iter_rows())

"""The three models of captioned images (Blei and Jordan 2003), as scikit-learn estimators."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
lazy from matplotlib.figure import Figure

from topicweave.images.collection import Images
from topicweave.images.reader import ImagesLike
from topicweave.io.files import PathLike
from topicweave.models.caption.base import CaptionModel
from topicweave.models.caption.corr_lda import CorrLDAModel
from topicweave.models.caption.gm_lda import GMLDAModel
from topicweave.models.caption.gm_mixture import GMMixtureModel
from topicweave.models.mixins.priors import DirichletPriorMixin
from topicweave.utils.array_types import Float64Array
from topicweave.utils.messages import InputError
from topicweave.utils.read_only import protect_value
lazy from topicweave.images.regions import REGION_FEATURE_NAMES


def _append_shared_parameter_docs[Model: CaptionModel](estimator_class: type[Model]) -> type[Model]:
    """Append the sections of ``CaptionModel``'s docstring to that of a subclass, so that ``help`` shows them."""
    _, _, sections = (CaptionModel.__doc__ or "").partition("\n")
    estimator_class.__doc__ = f"{estimator_class.__doc__}\n{sections}"
    return estimator_class


@_append_shared_parameter_docs
class GMMixture(CaptionModel):
    """The Gaussian-multinomial mixture: a single topic generates all regions and caption words of an image."""

    _MODEL_CLASS, _POINTS_PER_TOPIC = GMMixtureModel, 10

    @property
    def weights_(self) -> Float64Array:
        """The mixture weight of each topic, with shape (n_topics,)."""
        return protect_value(self._document_prior)

    def _get_document_prior(self) -> ArrayLike | None:
        if self.doc_topic_prior is not None:
            raise InputError("`doc_topic_prior` does not apply to a mixture, whose images have one topic each.")
        return 1.0  # The mixture weights start uniform.


@_append_shared_parameter_docs
class GMLDA(DirichletPriorMixin, CaptionModel):
    """Gaussian-multinomial LDA: an image's regions and words draw their topics independently from its proportions."""

    _MODEL_CLASS = GMLDAModel


@_append_shared_parameter_docs
class CorrLDA(DirichletPriorMixin, CaptionModel):
    """Correspondence LDA: each caption word selects a region of the image, and is drawn from that region's topic."""

    _MODEL_CLASS = CorrLDAModel

    def name_regions(self, regions: ImagesLike, top: int = 1) -> pl.DataFrame:
        """Predict the most probable caption words for each region.

        Parameters
        ----------
        regions : list of arrays, or image files
            The images, as for ``fit``.
        top : int, default 1
            The number of words for each region.

        Returns
        -------
        polars.DataFrame
            The columns ``document, region, rank, word, probability``. Regions are numbered from 0 in each image. Image
            files also get each region's ``area`` and centre ``x, y``, as fractions of the image. The origin is the top
            left corner.
        """
        images = self._resolve_input(regions)
        ids, features = self._extract_regions(images)
        rows, words = self._rank_top_words(self._infer_topics(features, per_region=True), top)
        image_rows = np.searchsorted(features.indptr, rows, side="right") - 1
        region_indices = rows - features.indptr[image_rows]
        table = pl.DataFrame({"document": ids.gather(image_rows), "region": region_indices}).hstack(words)
        if not isinstance(images, Images):
            return table
        geometry = {name: features.values[rows, REGION_FEATURE_NAMES.index(name)] for name in ("area", "x", "y")}
        return table.hstack(pl.DataFrame(geometry))

    def contact_sheet(self, images: ImagesLike, path: PathLike | None = None, *, top: int = 5) -> Figure:
        """Draw the first 36 image files, each with its ``top`` words and with a word on each of its regions.

        The parameters and the result are those of ``CaptionModel.contact_sheet``.
        """
        return self._draw_contact_sheet(images, path, top, "word", self.name_regions)

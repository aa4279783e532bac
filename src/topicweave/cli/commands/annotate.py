"""The ``annotate`` command."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option
lazy import polars as pl

import topicweave as tw
from topicweave.cli.options import common
from topicweave.cli.options.images import ImageReaderOptions
from topicweave.cli.options.inputs import ReaderOptions
from topicweave.cli.options.query import join_metadata, join_query_metadata
from topicweave.cli.output import emit_table, print_status, validate_output_path, validate_plot_path
from topicweave.cli.saved_models import load_model
from topicweave.utils.messages import InputError, report_progress
from topicweave.utils.progress import progress_bars
lazy from topicweave.corpus.metadata.selection import select_metadata_columns
lazy from topicweave.models.caption.base import CaptionModel
lazy from topicweave.models.mixins.image_model import ImageModel


def annotate_images(
    model: common.ModelFileArgument,
    images: Annotated[
        list[Path] | None, Argument(metavar="IMAGES", help="Image files, a directory of them, or a table of files.")
    ] = None,
    *,
    top: Annotated[
        int | None, common.make_option("N", "Words per image (5) or region (1), classes (1), or images per query (10).")
    ] = None,
    name_regions: Annotated[bool, Option("--name-regions", help="For corr-lda: output words per region.")] = False,
    query: Annotated[
        list[str] | None,
        common.make_option("TEXT", "Search IMAGES, or the training images, for this text. Repeatable."),
    ] = None,
    contact_sheet: Annotated[
        Path | None,
        common.make_option("FILE", "Also draw the first 36 images and their words in a .png, .svg or .pdf file."),
    ] = None,
    keep: common.KeepOption = None,
    out: common.OutputOption = None,
    threads: common.ThreadsOption = None,
    image_reader: ImageReaderOptions,
    reader: ReaderOptions,
) -> None:
    """Caption or classify images, or search them by text."""
    if not images and (not query or contact_sheet):
        raise InputError("Give the IMAGES: image files, a directory of them, or a table of files.")
    if query and name_regions:
        raise InputError("Give --query or --name-regions, not both.")
    with progress_bars():
        estimator = load_model(model, threads)
        if not isinstance(estimator, ImageModel):
            raise InputError(f"{model} is a model of texts. Fit one of images with --model corr-lda or scene.")
        method = _select_method(estimator, query, name_regions)
        source = image_reader.read_model_input(estimator, images, reader) if images else None
        inputs = [model, images, *common.collect_option_paths(reader)]
        validate_output_path(out, inputs)
        validate_plot_path(contact_sheet, inputs)
        table = method(source, **common.drop_none_values(top=top))
        if source is not None:
            table = join_query_metadata(table, source, common.split_comma_lists(keep))
        elif columns := common.split_comma_lists(keep):
            metadata = select_metadata_columns(estimator.metadata_, estimator.texts_, columns, table.columns)
            table = join_metadata(table, estimator.ids_, metadata)
        if contact_sheet is not None and source is not None:
            report_progress("Drawing")
            if query:
                row_by_id = {image_id: row for row, image_id in enumerate(source.ids)}
                source = source[[row_by_id[image_id] for image_id in table["document"].unique(maintain_order=True)]]
            word_count = None if query or name_regions else top
            estimator.contact_sheet(source, contact_sheet, **common.drop_none_values(top=word_count))
    if contact_sheet is not None:
        print_status(f"Drew {contact_sheet}.")
    emit_table(table, out)


def _select_method(model: ImageModel, query: list[str] | None, name_regions: bool) -> Callable[..., pl.DataFrame]:
    """Return the method of ``model`` that the options request, as a function of the images."""
    if query and isinstance(model, CaptionModel):
        return partial(model.search, query)
    if name_regions and isinstance(model, tw.CorrLDA):
        return model.name_regions
    if query or name_regions:
        option = "--query" if query else "--name-regions"
        raise InputError(f"{option} does not apply to a {type(model).__name__}. Fit with --model corr-lda for that.")
    return model.annotate

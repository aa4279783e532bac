"""The ``fit`` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

import topicweave as tw
from topicweave.cli.fitting import fit_image_model, fit_text_model
from topicweave.cli.options import common
from topicweave.cli.options.images import ImageModelOptions, ImageReaderOptions, is_ldac_input
from topicweave.cli.options.inputs import ReaderOptions, TokenizerOptions
from topicweave.cli.options.links import LinkOptions, read_corpus_and_links
from topicweave.cli.options.model import ModelOptions
from topicweave.cli.output import emit_table, print_status, validate_output_path
from topicweave.cli.saved_contents import format_saved_contents
from topicweave.io.file_types import FileType
from topicweave.utils.messages import InputError
from topicweave.utils.progress import progress_bars
lazy from topicweave.models.persistence.redaction import resolve_columns

_NO_TEXTS_HELP = "Do not save the texts, metadata, annotators' names or (except for a recommender) word counts."


def fit_model(
    docs: common.DocumentsArgument,
    *,
    out: Annotated[Path, common.make_option("MODEL", "The model file to write.")],
    topics: Annotated[int | None, common.make_option("K", common.TOPIC_COUNT_HELP)] = None,
    time: Annotated[
        str | None, common.make_option("NAME", "For dynamic-ctm: the column of years, dates or numbers.")
    ] = None,
    network: LinkOptions,
    reader: ReaderOptions,
    tokenizer: TokenizerOptions,
    model_options: ModelOptions,
    image_reader: ImageReaderOptions,
    image_options: ImageModelOptions,
    alpha: common.AlphaOption = None,
    rho: common.RhoOption = None,
    no_texts: Annotated[bool, Option("--no-texts", help=_NO_TEXTS_HELP)] = False,
    keep: Annotated[
        list[str] | None,
        common.make_option("COLUMNS", "Save only this metadata.  [default: all, or none with --no-texts]"),
    ] = None,
    keep_counts: Annotated[bool, Option("--keep-counts", help="With --no-texts: save the word counts.")] = False,
) -> None:
    """Fit a model to documents and their links, and save it.

    With links or labels, the default model is a link recommender, for use with suggest. Otherwise it is LDA.
    """
    inputs = common.collect_option_paths(network, reader, tokenizer)
    validate_output_path(out, [docs, *inputs], table=False, file_type=FileType.MODEL)
    if model_options.checkpoint is not None and model_options.checkpoint.resolve() == out.resolve():
        raise InputError("--checkpoint and --out need two files.")
    model_options.check_time_option(time, is_model_only=True)
    columns = None if keep is None else common.split_comma_lists(keep)
    parameters = {"n_components": topics, "doc_topic_prior": alpha, "rho": rho}
    with progress_bars():
        if model_options.is_image_model:
            model = model_options.build_estimator(False, **vars(image_options), **parameters)
            subject = f"--model {model_options.model}"
            if isinstance(model, tw.SceneModel):
                common.reject_explicit_options(network, subject, allowed=["label_column"])
                common.reject_explicit_options(tokenizer, subject)
                if len(network.label_column or []) > 1:
                    raise InputError(f"{subject} takes one --label-column.")
                images = _read_scenes(docs, reader, image_reader, image_options)
            else:
                common.reject_explicit_options(network, subject)
                common.reject_explicit_options(tokenizer, subject, allowed=vars(tokenizer).keys() - {"blocks"})
                images = image_reader.read_images(docs, reader, **tokenizer.get_overrides(reader.encoding))
            resolve_columns(images.metadata, columns or ())  # Rejects an unknown column before the fit.
            fit_image_model(model, images, network.label_column[0] if network.label_column else None)
        else:
            for group in (image_options, image_reader):
                common.reject_explicit_options(group, "models of texts. Choose --model corr-lda or scene")
            corpus, links = read_corpus_and_links(docs, reader, tokenizer, network)
            resolve_columns(corpus.metadata, columns or ())
            model = model_options.build_estimator(links is not None, **parameters)
            fit_text_model(model, corpus, links, time)
        model.save(out, texts=not no_texts, keep=columns, keep_counts=keep_counts)
    for line in format_saved_contents(out, model, texts=not no_texts):
        print_status(line)
    emit_table(model.topics())


def _read_scenes(
    docs: list[Path], reader: ReaderOptions, image_reader: ImageReaderOptions, image_options: ImageModelOptions
) -> tw.Images | tw.Corpus:
    if not is_ldac_input(docs):
        return image_reader.read_images(docs, reader)
    if image_options.codebook_size is not None:
        raise InputError("--codebook-size does not apply to counts of visual words.")
    return image_reader.read_counts(docs, reader)

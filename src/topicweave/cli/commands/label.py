"""The ``label`` command."""

import os
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from topicweave.cli.options.common import (
    TOPIC_COUNT_HELP,
    DocumentsArgument,
    ThreadsOption,
    TitleColumnOption,
    collect_option_paths,
    make_option,
    split_comma_lists,
)
from topicweave.cli.options.inputs import ReaderOptions, TokenizerOptions
from topicweave.cli.options.links import LinkOptions, read_corpus_and_links
from topicweave.cli.output import emit_table, print_status, validate_output_path
from topicweave.utils.extras import require_extra
from topicweave.utils.messages import InputError, format_count
from topicweave.utils.progress import progress_bars
lazy from topicweave.io.label_store import LabelStore
lazy from topicweave.labelling.catalog import DocumentCatalog
lazy from topicweave.labelling.dispatcher import RequestDispatcher
lazy from topicweave.labelling.server import ServerAccessConfig, create_listening_socket, make_server
lazy from topicweave.readers.labels.annotations import CorpusAnnotations


def run_labelling_app(
    docs: DocumentsArgument,
    *,
    store: Annotated[Path, make_option("FILE", "The label store, such as labels.db. It is created if missing.")],
    topics: Annotated[int | None, Option(metavar="K", min=1, help=TOPIC_COUNT_HELP)] = None,
    overlap: Annotated[int, Option(metavar="N", min=1, help="Assign each document and link to N annotators.")] = 1,
    keep: Annotated[list[str] | None, make_option("COLUMNS", "Metadata to show in addition to the title.")] = None,
    title_column: TitleColumnOption = None,
    host: Annotated[str, make_option("ADDRESS", "The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="The port, or 0 for any free one.")] = 8421,
    token: Annotated[
        str | None, Option(metavar="TEXT", envvar="TOPICWEAVE_TOKEN", help="Use this access token, not a random one.")
    ] = None,
    export: Annotated[Path | None, make_option("FILE", "Write the labels to a table and exit.")] = None,
    export_verdicts: Annotated[Path | None, make_option("FILE", "Write the link verdicts to a table and exit.")] = None,
    trust_ids: Annotated[bool, Option("--trust-ids", help="Match edited documents to their labels by id.")] = False,
    seed: Annotated[int, Option(metavar="N", min=0, help="The random seed of the topics and document order.")] = 0,
    threads: ThreadsOption = None,
    network: LinkOptions,
    reader: ReaderOptions,
    tokenizer: TokenizerOptions,
) -> None:
    """Label documents and review links in a browser, alone or in a team.

    The links to review come from the labels in the store, or from an option such as --links.
    """
    exports = {table_name: out for table_name, out in (("labels", export), ("verdicts", export_verdicts)) if out}
    if export and export_verdicts and export.resolve() == export_verdicts.resolve():
        raise InputError("--export and --export-verdicts need two files.")
    for out in exports.values():
        validate_output_path(out, [docs, store, *collect_option_paths(network, reader, tokenizer)])
    with ExitStack() as stack:
        if not exports:
            require_extra("app", "The labelling app")
            listener = stack.enter_context(create_listening_socket(host, port))
            access = ServerAccessConfig.from_socket_address(listener.getsockname(), token)
            if token not in (None, os.environ.get("TOPICWEAVE_TOKEN")):
                print_status("Other local users can read --token in the process list. Set TOPICWEAVE_TOKEN instead.")
        with progress_bars():
            corpus, links = read_corpus_and_links(docs, reader, tokenizer, network)
            annotations = CorpusAnnotations(stack.enter_context(closing(LabelStore(store, create=not exports))), corpus)
            annotations.sync_from_store()
            if trust_ids:
                annotations.match_edited_documents_by_id()
            annotations.check_unmatched_documents(network.drop_unknown)
        if exports:
            for table_name, out in exports.items():
                emit_table(table := annotations.export_table(table_name), out)
                print_status(f"Wrote {format_count(table.height, table_name.removesuffix('s'))} to {out}.")
            return
        with progress_bars():
            catalog = DocumentCatalog(
                corpus, topics, keep=split_comma_lists(keep), title_column=title_column, seed=seed, n_jobs=threads
            )
        print_status(f"Read {format_count(len(corpus), 'document')}. {_describe_store(annotations)}")
        with (
            closing(RequestDispatcher(catalog, annotations, links, overlap)) as dispatcher,
            suppress(KeyboardInterrupt),
        ):
            print_status(f"Open {access.url} in a browser. Every answer is saved at once; Ctrl-C stops.")
            make_server(dispatcher, access).run([listener])
        option = "--labels" if links is None else "--verdicts"
        print_status(f"{_describe_store(annotations)} Fit with {option} {store}.")


def _describe_store(annotations: CorpusAnnotations) -> str:
    n_labels, n_verdicts = annotations.build_label_table().height, annotations.build_vote_table().height
    return f"{annotations.store.name} has {format_count(n_labels, 'label')} and {format_count(n_verdicts, 'verdict')}."

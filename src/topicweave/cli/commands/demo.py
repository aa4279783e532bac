"""The ``demo`` command, which runs on SciPy's docstrings because every installation has them."""

import shutil
import tempfile
import textwrap
from pathlib import Path
from typing import Annotated

lazy import numpy as np
lazy import polars as pl

import topicweave as tw
from topicweave.cli.fitting import fit_text_model
from topicweave.cli.options.common import make_option
from topicweave.cli.output import print_formatted_table, print_status
from topicweave.utils.messages import InputError, report_progress
from topicweave.utils.progress import progress_bars
lazy from topicweave.datasets.scipy_manual import read_scipy_manual

HELD_OUT_PAGES, SUGGESTIONS_PER_PAGE, MIN_HELD_OUT_DEGREE = 4, 5, 3
OUTPUT_FILE_NAMES = "pages.csv", "links.csv", "new-pages.csv", "scipy.tw", "report.html"


def run_demo(
    out: Annotated[Path | None, make_option("DIRECTORY", "Save the pages, links, model and report here.")] = None,
) -> None:
    """Find topics and links in SciPy's manual."""
    if out is not None and (existing := [name for name in OUTPUT_FILE_NAMES if (out / name).exists()]):
        raise InputError(f"{out / existing[0]} exists already. Give --out another directory.")
    with progress_bars():
        report_progress("Reading SciPy's manual")
        pages, edges = read_scipy_manual()
        corpus = tw.read_corpus(pages)
        links = tw.read_links(edges, corpus)
        eligible_rows = np.flatnonzero(links.degrees >= MIN_HELD_OUT_DEGREE)
        test_rows = np.sort(np.random.default_rng(0).choice(eligible_rows, HELD_OUT_PAGES, replace=False))
        train_rows = np.setdiff1d(np.arange(len(corpus)), test_rows)
        print_status(f"SciPy's manual has {len(corpus):,} pages and {links.n_links:,} links between them (See Also).")
        model = tw.LinkRecommender(random_state=0)
        fit_text_model(model, corpus[train_rows], links[train_rows])
        suggestions = model.suggest(corpus[test_rows], SUGGESTIONS_PER_PAGE, reasons=True)
        report = model.report(title="SciPy's manual")

    print_formatted_table(model.topics(8))
    print(f"\nThese {HELD_OUT_PAGES} pages were held out. From their words alone, the model suggests:")
    for row, neighbours in zip(test_rows.tolist(), links.between(test_rows, train_rows).toarray(), strict=True):
        true_links = pages["id"].gather(train_rows[neighbours]).to_list()
        print()
        for line in (f"{pages['id'][row]}: {pages['title'][row]}", f"True links: {', '.join(true_links)}"):
            print(textwrap.fill(line, shutil.get_terminal_size().columns))
        page_suggestions = suggestions.filter(pl.col("document") == pages["id"][row])
        is_true_link = pl.when(pl.col("suggestion").is_in(true_links)).then(pl.lit("yes")).alias("true link")
        print_formatted_table(
            page_suggestions.select("rank", "suggestion", "score", is_true_link, pl.col("words").alias("shared words"))
        )
    print(flush=True)
    if out is None:
        out = Path(tempfile.mkdtemp(prefix="topicweave-"))
    else:
        out.mkdir(parents=True, exist_ok=True)
        train_edges = edges.filter(pl.all_horizontal(pl.all().is_in(model.ids_)))
        for name, table in zip(OUTPUT_FILE_NAMES, (pages[train_rows], train_edges, pages[test_rows]), strict=False):
            tw.write_table(table, out / name)
        model.save(out / OUTPUT_FILE_NAMES[-2])
        print_status(f"Wrote {', '.join(OUTPUT_FILE_NAMES[:-1])} to {out.resolve()}")
    report.save(out / OUTPUT_FILE_NAMES[-1])
    print_status(f"To explore the model, open {(out / OUTPUT_FILE_NAMES[-1]).resolve().as_uri()}")

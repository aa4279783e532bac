"""Run benchmarks, print their tables and optionally write them into the docs.

A benchmark is a module with a tuple ``PEERS`` and a function ``run_benchmark(quick) -> BenchmarkResult``. To add one,
list it in ``BENCHMARKS`` and add a ``<!-- name -->`` ... ``<!-- /name -->`` section to its page.
"""

import argparse
import logging
from importlib import import_module

from benchmarks.harness import machine
from benchmarks.harness.tables import BENCHMARKS_PAGE, replace_section
from benchmarks.harness.targets import format_target_table, record_targets

#: The module of each benchmark, by its name on the command line.
BENCHMARKS = {
    "links": "links.link_prediction",
    "recommender": "links.recommender",
    "speed": "scale.speed",
    "lda": "topic_models.lda",
    "gibbs": "topic_models.gibbs",
    "em": "topic_models.em_and_inference",
    "methods": "topic_models.model_comparison",
    "lsi": "topic_models.lsi",
    "coherence": "topic_models.coherence",
    "commands": "interfaces.command_line",
    "everything": "interfaces.public_api",
    "networks": "links.label_networks",
    "ctm": "topic_models.ctm",
    "dynamic": "topic_models.dynamic_ctm",
    "images": "topic_models.images",
    "report": "interfaces.html_report",
    "labelling": "interfaces.labelling",
    "stochastic": "scale.stochastic",
    "scaling": "scale.scaling",
    "streaming": "scale.streaming",
}
#: The benchmarks whose tables are not on ``BENCHMARKS_PAGE``.
OTHER_PAGES = {"methods": BENCHMARKS_PAGE.with_name("choosing.md")}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Benchmark topicweave and its peers.")
    parser.add_argument("names", nargs="*", metavar="name", help=f"{', '.join(BENCHMARKS)}; all by default")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="use one fold and one repetition, for rough figures")
    mode.add_argument("--write", action="store_true", help="write the tables, plots and targets into docs/")
    parser.add_argument(
        "--only", nargs="+", metavar="part", help="parts of 'everything': Data, Processes or a model, such as RTM"
    )
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in BENCHMARKS]:
        parser.error(f"unknown benchmark {unknown[0]!r}; expected one of {', '.join(BENCHMARKS)}")
    if options.only and (options.names != ["everything"] or options.write):
        parser.error("--only requires the single benchmark 'everything', and cannot be combined with --write")
    return options


def main() -> None:
    options = parse_arguments()
    # Warnings about the corpora would be repeated for every fit.
    logging.getLogger("topicweave").setLevel(logging.ERROR)
    for name in options.names or BENCHMARKS:
        benchmark, page = import_module(f"benchmarks.{BENCHMARKS[name]}"), OTHER_PAGES.get(name, BENCHMARKS_PAGE)
        preamble = page.read_text(encoding="utf-8").partition("<!--")[0] if options.write else ""
        footer = machine.format_footer(benchmark.PEERS, preamble)
        result = benchmark.run_benchmark(options.quick, *([options.only] if options.only else []))
        section = "\n\n".join([*result.markdown_blocks, footer]).rstrip()
        print(f"## {name}\n\n{section}\n", flush=True)
        if result.targets:
            print(f"{format_target_table(result.targets)}\n", flush=True)
        if options.write:
            replace_section(page, name, section)
            record_targets(name, result.targets)
            for filename, figure in result.plots.items():
                figure.savefig(page.with_name(filename))


if __name__ == "__main__":
    main()

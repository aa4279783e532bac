"""The measures that cross-validation can compute, in the order of the result tables."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from topicweave.utils.messages import InputError


class Measure(NamedTuple):
    title: str
    lower_is_better: bool = False
    required_input: Literal["links", "gold"] | None = None


MEASURES = {
    "link_rank": Measure("Predictive link rank", lower_is_better=True, required_input="links"),
    "recall": Measure("Recall of links at the top", required_input="links"),
    "reciprocal_rank": Measure("Mean reciprocal rank", required_input="links"),
    "average_precision": Measure("Mean average precision", required_input="links"),
    "ndcg": Measure("NDCG", required_input="links"),
    "auc": Measure("AUC", required_input="links"),
    "link_likelihood": Measure("Log likelihood of links", required_input="links"),
    "pair_likelihood": Measure("Log likelihood of all pairs", required_input="links"),
    "word_rank": Measure("Predictive word rank", lower_is_better=True, required_input="links"),
    "perplexity": Measure("Perplexity", lower_is_better=True),
    "table_perplexity": Measure("Perplexity of the topic table", lower_is_better=True),
    "npmi": Measure("NPMI coherence"),
    "pmi": Measure("PMI coherence"),
    "umass": Measure("UMass coherence"),
    "c_v": Measure("C_v coherence"),
    "diversity": Measure("Topic diversity"),
    "stability": Measure("Stability across seeds"),
    "purity": Measure("Purity", required_input="gold"),
    "nmi": Measure("NMI with the gold classes", required_input="gold"),
}

# Stability is the only measure that needs several fits per fold.
SINGLE_FIT_MEASURES = tuple(name for name in MEASURES if name != "stability")

_INPUT_DESCRIPTIONS = {"links": "links (`links`, or a network from labels)", "gold": "gold classes (`gold`)"}


def resolve_measures(
    requested: str | Sequence[str] | None, default: Sequence[str], inputs: Collection[str]
) -> tuple[str, ...]:
    """Validate and order the ``requested`` measures. ``inputs`` is the available subset of "links" and "gold"."""
    names = [requested] if isinstance(requested, str) else list(requested or ())
    available = [name for name, measure in MEASURES.items() if measure.required_input in (None, *inputs)]
    for name in names:
        if name not in ("all", *MEASURES):
            raise InputError(f"Unknown measure {name!r}. Choose from all, {', '.join(MEASURES)}.")
        if name not in ("all", *available):
            raise InputError(f"The measure {name} needs {_INPUT_DESCRIPTIONS[str(MEASURES[name].required_input)]}.")
    return tuple(name for name in available if "all" in names or name in (names or default))

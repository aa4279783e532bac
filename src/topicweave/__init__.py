"""Topic models of linked documents."""

# The public names are lazy imports: scikit-learn and Numba take over a second, and `--help` needs neither.
from topicweave.utils.fork_safety import register_fork_handlers
from topicweave.utils.version import __version__ as __version__
lazy from topicweave import datasets
lazy from topicweave.corpus.corpus import Corpus
lazy from topicweave.corpus.disk_counts import DiskCounts
lazy from topicweave.corpus.paragraphs import split_paragraphs
lazy from topicweave.graph.export import write_network
lazy from topicweave.graph.labels.synonym_proposals import propose_synonyms
lazy from topicweave.graph.links import Links
lazy from topicweave.graph.summary import network_summary
lazy from topicweave.images.collection import Images
lazy from topicweave.images.reader import read_images
lazy from topicweave.io.tables.output import write_table
lazy from topicweave.model_selection.cross_validation import evaluate
lazy from topicweave.model_selection.tuning import tune
lazy from topicweave.models.caption.estimators import GMLDA, CorrLDA, GMMixture
lazy from topicweave.models.coherence import coherence
lazy from topicweave.models.ctm.estimator import CTM
lazy from topicweave.models.dynamic_ctm.estimator import DynamicCTM
lazy from topicweave.models.lda.estimator import LDA
lazy from topicweave.models.lsi.estimator import LSI
lazy from topicweave.models.persistence.serialization import load
lazy from topicweave.models.plsi.estimator import PLSI
lazy from topicweave.models.rtm.estimator import RTM
lazy from topicweave.models.scene.estimator import SceneModel
lazy from topicweave.readers.corpus import read_corpus
lazy from topicweave.readers.labels.verdicts import apply_verdicts
lazy from topicweave.readers.links import read_links
lazy from topicweave.readers.references import links_from_column
lazy from topicweave.recommender.estimator import LinkRecommender
lazy from topicweave.text.tokenizer import Tokenizer
lazy from topicweave.utils.messages import InputError
lazy from topicweave.utils.progress import progress_bars

__all__ = [
    "CTM",
    "GMLDA",
    "LDA",
    "LSI",
    "PLSI",
    "RTM",
    "Corpus",
    "CorrLDA",
    "DiskCounts",
    "DynamicCTM",
    "GMMixture",
    "Images",
    "InputError",
    "LinkRecommender",
    "Links",
    "SceneModel",
    "Tokenizer",
    "apply_verdicts",
    "coherence",
    "datasets",
    "evaluate",
    "links_from_column",
    "load",
    "network_summary",
    "progress_bars",
    "propose_synonyms",
    "read_corpus",
    "read_images",
    "read_links",
    "split_paragraphs",
    "tune",
    "write_network",
    "write_table",
]

register_fork_handlers()

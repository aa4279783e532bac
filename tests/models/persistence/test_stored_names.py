"""The names in a model file are its format. A change here makes existing files unreadable: only add names."""

from pathlib import Path

import pytest

from topicweave.io.archive import Archive
from topicweave.models.persistence.fields import Record, StateComponent
from topicweave.models.registry import MODELS

HEAD_SECTIONS = """ranker/weights ranker/biases ranker/outputs
    calibration/slopes calibration/weights calibration/bounds calibration/intercept"""
WEIGHTING_SECTIONS = "words inverse_lengths inverse_neighbourhoods"


def add_prefixes(prefixes, names):
    return " ".join(f"recommender/{prefix}/{name}" for prefix in prefixes.split() for name in names.split())


# The names are in the order of the fields, so that swapping two of them fails too.
SECTIONS_BY_COMPONENT = {
    "TrainingCorpus": "ids lengths word_totals reading vectorizer vocabulary metadata redaction id_prefix_digests",
    "TrainingCounts": "counts",
    "CountSummary": "count_summary word_source_counts",
    "TrainingTexts": "texts",
    "TrainingLinks": "link_notices links rejected_pairs labels label_rule verdicts",
    "Topics": "topic_shares topic_names",
    "FitHistory": "objective fit",
    "TopicDistributions": "topic_words document_prior",
    "TopicAssignments": "topic_means",
    "SlicePrevalence": "prevalence",
    "ImageFiles": "image_files",
    "Decomposition": "loadings coordinates singular_values word_weights decomposition",
    "LinkParameters": "link_coefficients link_function",
    "LogisticNormalParameters": "logit_mean logit_covariance document_topics",
    "SliceParameters": """slices times timing slice_words slice_means slice_covariances slice_shares slice_errors
        slice_design_effects""",
    "RegionParameters": "regions regions/centre regions/projection regions/basis regions/means regions/variances",
    "SceneParameters": "classes classes/sizes classes/priors classes/deciding_priors codebook",
    "RecommenderParameters": f"""recommender {add_prefixes("text known", HEAD_SECTIONS)}
        {add_prefixes("rare linking", WEIGHTING_SECTIONS)}""",
    "ImputationParameters": f"""imputation/memberships imputation/group_indices
        {add_prefixes("observed_rare observed_linking", WEIGHTING_SECTIONS)}""",
}
ENTRIES_BY_RECORD = {
    "ReadingRecord": "text_columns id_column notices",
    "RedactionRecord": "keep keep_counts",
    "LabelRule": "min_annotators",
    "FitRecord": "method seed sweeps converged word_prior tempering",
    "ImageFeatureRecord": "features size file_column",
    "DecompositionRecord": "weighting seed",
    "LinkFunctionRecord": "name term intercept strength n_links rho",
    "TimeFormatRecord": "is_dated is_serial is_day_first",
    "TimingRecord": "column smoothing format",
    "RegionRecord": "tempering features axes",
    "ClassRecord": "names decision",
    "RecommenderRecord": "topic_model ignored walks learned learned_known features",
}


@pytest.fixture(autouse=True)
def _import_schemas():
    for entry in MODELS.values():
        entry.load_class()


def test_section_names():
    actual = sorted(cls.list_section_names() for cls in StateComponent.__subclasses__())
    assert actual == sorted(map(str.split, SECTIONS_BY_COMPONENT.values()))


def test_record_entry_names():
    actual = sorted([field.name for field in cls.FIELDS.values()] for cls in Record.__subclasses__())
    assert actual == sorted(map(str.split, ENTRIES_BY_RECORD.values()))


def test_model_names():
    expected = "LinkRecommender RTM LDA PLSI LSI CTM DynamicCTM CorrLDA GMLDA GMMixture SceneModel"
    assert [entry.stored_name for entry in MODELS.values()] == expected.split()


def test_every_stored_section_belongs_to_exactly_one_component():
    names = [name for cls in StateComponent.__subclasses__() for name in cls.list_section_names()]
    assert len(names) == len(set(names))
    stored_names = {name for path in (Path(__file__).parents[2] / "stored").rglob("*.tw") for name in Archive(path)}
    assert "topic_words" in stored_names
    assert stored_names <= set(names)

import subprocess
import sys

import numpy as np
import pytest
from matplotlib.text import Text
from support.synthetic_networks import make_planted_corpus, make_planted_links

import topicweave as tw
from topicweave.model_selection.tuning import select_by_one_standard_error


@pytest.mark.parametrize("linked", [True, False])
@pytest.mark.parametrize("n_topics", [6, 12])
def test_recovers_planted_topic_count_within_one_grid_step(n_topics, linked):
    planted = make_planted_corpus(n_documents=500, n_words=300, n_topics=n_topics, length=60)
    links = make_planted_links(planted.means, coefficients=5.0) if linked else None
    model = tw.RTM() if linked else None
    result = tw.tune(planted.counts, links, model, {"n_components": range(3, 22, 3)}, folds=5)
    assert abs(result.recommended["n_components"] - n_topics) <= 3


def make_curve(losses, errors):
    return np.array(losses, float), np.broadcast_to(errors, len(losses))


def test_rule_uses_the_standard_error_of_the_minimum():
    assert select_by_one_standard_error([5, 10, 20, 40], [make_curve([20, 11.5, 10.5, 10], [50, 9, 0, 1])]) == (2, True)


def test_equal_sizes_are_ordered_by_loss():
    assert select_by_one_standard_error([5, 5, 10], [make_curve([10.8, 10.4, 10], 1)]) == (1, True)


def test_conflicting_measures_minimize_the_maximum_shortfall():
    decreasing = make_curve([30, 10.5, 10.2, 10], 1)
    assert select_by_one_standard_error([5, 10, 20, 40], [decreasing, make_curve([0, 5, 0.5, 0], 1)]) == (2, True)
    assert select_by_one_standard_error(
        [5, 10, 20, 40], [make_curve([40, 30, 20, 10], 1), make_curve([0, 1, 2, 9], 0.1)]
    ) == (
        2,
        False,
    )


@pytest.mark.parametrize(("sizes", "side"), [([1, 2, 3], "larger"), ([2, 4, 40], None), ([4, 40], "smaller")])
def test_optimum_at_grid_edge_logs_a_warning(corpus, sizes, side, caplog):
    model = tw.LDA(doc_topic_prior=0.5)
    tw.tune(corpus, model=model, grid={"n_components": sizes}, folds=5, by="perplexity")
    assert [message.split()[-3] for message in caplog.messages if "edge" in message] == [side] * bool(side)


def test_alpha0_is_divided_by_the_topic_count(corpus, links, rtm_spy):
    SpyRTM, fits = rtm_spy
    grid = {"alpha0": np.array([1, 4]), "n_components": [2, 4]}
    result = tw.tune(corpus, links, SpyRTM(), grid, folds=2, measures="recall")
    expected = {(2, 0.5), (2, 2), (4, 0.25), (4, 1)}
    assert {(fit.n_components, fit.doc_topic_prior) for fit in fits} == expected
    assert len(fits) == 8
    assert set(result.summary["measure"]) == {"link_rank", "recall"}
    assert result.summary.filter(model="LDA", measure="recall")["n_components"].to_list() == [2, 4]
    assert result.summary.filter("recommended").select(*grid).unique().to_dicts() == [result.recommended]
    assert result.model.doc_topic_prior == result.recommended["alpha0"] / result.recommended["n_components"]
    assert result.model.n_jobs is None


class AnnotatedLDA(tw.LDA):
    def __init__(self, n_components=2, note=None, random_state=None):
        super().__init__(n_components, random_state=random_state)
        self.note = note


def test_non_numeric_values_are_tuned_and_plotted_as_text(corpus, tmp_path):
    notes = ["$\\nonsense{$", "<script>", None]
    result = tw.tune(corpus, model=AnnotatedLDA(), grid={"note": notes}, folds=2)
    figure = result.plot(tmp_path / "curves.svg")
    assert set(map(str, notes)) <= {text.get_text() for text in figure.findobj(Text)}
    assert "<script>" not in (tmp_path / "curves.svg").read_text()


def test_plotted_curves_match_the_summary(corpus, links):
    result = tw.tune(corpus, links, tw.RTM(), {"n_components": [2, 4, 8]}, folds=2, measures="link_rank")
    (axes,) = result.plot().axes
    ranks = result.summary.partition_by("model", as_dict=True)
    plotted_values = [list(line.get_ydata()) for line in axes.lines]
    assert ranks["RTM",]["mean"].to_list() in plotted_values
    assert ranks["neighbour",]["mean"].to_list() * 2 in plotted_values
    assert result.summary.filter("recommended")["mean"].to_list() in plotted_values


def test_plotting_does_not_import_pyplot():
    script = "import sys, topicweave.visualization.plots.tuning; sys.exit('matplotlib.pyplot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ([5, 10], "`grid` must map"),
        ({"n_components": []}, "no values"),
        ({"rho": [1]}, "LDA has no parameter 'rho'"),
        ({"alpha": [1], "alpha0": [1]}, "same prior"),
        ({"alpha0": ["much"]}, "`alpha0` must be a number"),
        ({"n_components": [2, "many"]}, "`n_components` must be"),
    ],
)
def test_rejects_invalid_grid(corpus, grid, message):
    with pytest.raises(tw.InputError, match=message):
        tw.tune(corpus, grid=grid, folds=2)

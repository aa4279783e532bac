"""The data of the graph view: the correlations between the topics of a correlated topic model."""

from topicweave.models.base import TextModel
from topicweave.models.ctm.estimator import CTM
from topicweave.visualization.layout import compute_graph_affinities, compute_topic_layout
from topicweave.visualization.report.formatting import JsonObject, round_for_json
from topicweave.visualization.report.views.topics import serialize_circles


def build_graph_view(model: TextModel) -> JsonObject | None:
    """Return the layout, the correlation matrix and the edges, or None unless ``model`` has correlated topics."""
    if not isinstance(model, CTM) or len(model.topic_shares_) < 2:
        return None
    edges = model.topic_graph()
    affinities = compute_graph_affinities(edges["topic"].to_numpy(), edges["other"].to_numpy(), model.correlation_)
    centres, radii = compute_topic_layout(affinities, model.topic_shares_, area_fraction=0.06, contrast=0)
    return {
        "circles": serialize_circles(centres, radii),
        "correlations": round_for_json(model.correlation_, 2),
        "edges": list(zip(edges["topic"], edges["other"], round_for_json(edges["partial_correlation"]), strict=True)),
    }

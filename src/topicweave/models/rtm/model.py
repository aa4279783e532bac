"""The base of the relational topic model's link terms: topic priors that make linked documents' topics similar."""

from abc import abstractmethod

from topicweave.graph.links import Links
from topicweave.inference.link_functions import LinkFunction
from topicweave.inference.parameters import LDAParameters
from topicweave.inference.priors.base import TopicPrior
from topicweave.utils.array_types import Float64Array


class LinkTerm[Parameters](TopicPrior[Parameters | None]):
    """A topic prior that depends on the neighbours' mean topic assignments. Its parameters are None at first.

    ``rho`` is the total weight of the negative examples when ``link_function`` is estimated, or None for the default.
    """

    data_attributes: tuple[str, ...] = ("links",)

    def __init__(self, links: Links, link_function: type[LinkFunction], rho: float | None) -> None:
        self.links, self.link_function = links, link_function
        self.rho = float(max(self._get_default_rho(), 1) if rho is None else rho)

    def initialize_parameters(self, alpha: Float64Array) -> None:
        return None

    def requires_topic_means(self, is_retained_sweep: bool) -> bool:
        return True

    @abstractmethod
    def estimate_link_function(self, parameters: LDAParameters[Parameters | None]) -> LinkFunction:
        """Return the link function of the fitted ``parameters``."""

    def get_link_strength(self, parameters: LDAParameters[Parameters | None]) -> float:
        """Return the pseudo-count mass that a document receives from its neighbours, or 0 if the term has none."""
        return 0.0

    def _get_default_rho(self) -> int:
        """Count every observed unlinked pair, which calibrates psi as a probability."""
        return self.links.observed.n_unlinked

"""The list of estimators. Classes are imported on demand, so the command line's help needs no scikit-learn."""

from pkgutil import resolve_name
from typing import Any, NamedTuple


class ModelEntry(NamedTuple):
    """An estimator's names and location."""

    #: The value of the command line's model option.
    name: str
    #: The name in the header of a model file. Never edit it.
    stored_name: str
    #: ``module:Class``, relative to the ``topicweave`` package.
    class_path: str
    takes_images: bool = False

    def load_class(self) -> Any:
        """Import and return the estimator class."""
        return resolve_name(f"topicweave.{self.class_path}")


MODELS = {
    entry.name: entry
    for entry in (
        ModelEntry("recommender", "LinkRecommender", "recommender.estimator:LinkRecommender"),
        ModelEntry("rtm", "RTM", "models.rtm.estimator:RTM"),
        ModelEntry("lda", "LDA", "models.lda.estimator:LDA"),
        ModelEntry("plsi", "PLSI", "models.plsi.estimator:PLSI"),
        ModelEntry("lsi", "LSI", "models.lsi.estimator:LSI"),
        ModelEntry("ctm", "CTM", "models.ctm.estimator:CTM"),
        ModelEntry("dynamic-ctm", "DynamicCTM", "models.dynamic_ctm.estimator:DynamicCTM"),
        ModelEntry("corr-lda", "CorrLDA", "models.caption.estimators:CorrLDA", takes_images=True),
        ModelEntry("gm-lda", "GMLDA", "models.caption.estimators:GMLDA", takes_images=True),
        ModelEntry("gm-mixture", "GMMixture", "models.caption.estimators:GMMixture", takes_images=True),
        ModelEntry("scene", "SceneModel", "models.scene.estimator:SceneModel", takes_images=True),
    )
}
TEXT_MODELS = {name: entry for name, entry in MODELS.items() if not entry.takes_images}
IMAGE_MODELS = {name: entry for name, entry in MODELS.items() if entry.takes_images}


def get_stored_name(model_class: type) -> str:
    """Return the name under which ``model_class`` is saved. An unregistered class has its Python name."""
    class_path = f"{model_class.__module__.removeprefix('topicweave.')}:{model_class.__name__}"
    return next((e.stored_name for e in MODELS.values() if e.class_path == class_path), model_class.__name__)

"""The fitted state of an estimator: a set of typed components, from a fit or from a model file."""

from typing import Any

from topicweave.models.persistence.caching import CacheOwner
from topicweave.models.persistence.fields import ModelFile, StateComponent


class FittedState(CacheOwner):
    """Maps component classes to instances, as in ``state[TrainingCorpus].ids`` and ``TrainingTexts in state``.

    Testing for a component, or getting one, reads nothing from the file.
    """

    def __init__(self, *components: StateComponent | None, file: ModelFile | None = None) -> None:
        self._file = file
        # None marks a component of the file that was removed.
        self._components: dict[type, Any] = {type(part): part for part in components if part is not None}

    def __contains__(self, component_type: type[StateComponent]) -> bool:
        if component_type in self._components:
            return self._components[component_type] is not None
        return self._file is not None and any(name in self._file for name in component_type.list_section_names())

    def __getitem__[Component: StateComponent](self, component_type: type[Component]) -> Component:
        if (file := self._file) is None or component_type in self._components:
            return self._components[component_type]
        return self._get_or_compute(component_type, lambda: component_type.from_file(file))

    def get[Component: StateComponent](self, component_type: type[Component]) -> Component | None:
        return self[component_type] if component_type in self else None

    def replace(self, *components: StateComponent | None, without: tuple[type, ...] = ()) -> FittedState:
        """Return a state with ``components`` added or replaced, and the classes ``without`` removed."""
        state = FittedState(*components, file=self._file)
        state._components = self._components | dict.fromkeys(without) | state._components
        return state

    def set_component(self, component: StateComponent) -> None:
        """Replace a component in place. No cached value may be derived from the fields that change."""
        self._components[type(component)] = component

    def list_section_names(self) -> set[str]:
        """Return the stored names of the sections that the state's components can have."""
        names = {name for cls in StateComponent.__subclasses__() if cls in self for name in cls.list_section_names()}
        return names | self._list_unknown_sections()

    def to_sections(self) -> dict[str, object]:
        """Return the content of each section, by stored name. Unknown sections of the file are passed through."""
        file = self._file
        sections = {} if file is None else {name: file[name] for name in self._list_unknown_sections()}
        for component_type in filter(self.__contains__, StateComponent.__subclasses__()):
            sections |= self[component_type].to_sections()
        return sections

    def _list_unknown_sections(self) -> set[str]:
        known_names = {name for cls in StateComponent.__subclasses__() for name in cls.list_section_names()}
        return set(self._file or ()) - known_names

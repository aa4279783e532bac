"""Dataclasses whose fields map to the sections of a model file, or to the entries of a JSON section.

Each field is declared with ``stored(name, validator)``. The name is part of the file format, and never changes.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import polars as pl

from topicweave.corpus.disk_counts import DiskCounts, DiskCountsPickleProxy
from topicweave.io.archive import Archive
from topicweave.models.persistence import validators
from topicweave.models.persistence.caching import CacheOwner
from topicweave.utils.messages import InputError
from topicweave.utils.read_only import protect_value


class ModelFile(Archive, CacheOwner):
    """An open model file, with a cache of its validated sections."""

    _disk_matrix_type = DiskCounts


@dataclass(eq=False)
class StoredField:
    """The stored name and validator of a field. As a descriptor, it loads the section on first access."""

    name: str
    validator: validators.Validator[object]
    #: An optional field is None if its section or entry is absent, and None is not written.
    is_optional: bool
    #: The class of a nested group, whose section names have the prefix ``name``.
    group_type: type[SectionGroup] | None = None

    def __set_name__(self, owner: type[StoredFields], attribute: str) -> None:
        owner.FIELDS = owner.FIELDS | {attribute: self}

    def __get__(self, instance: SectionGroup | None, owner: type) -> object:
        if instance is not None:
            return instance._load_field(self)
        if not self.is_optional:  # ``dataclass`` reads a field's default from the class.
            raise AttributeError(self.name)
        return None


def stored(name: str, validator: validators.Validator[object] | type[SectionGroup], *, optional: bool = False) -> Any:
    """Declare a dataclass field that is stored under ``name``. A group class nests that group's sections."""
    if isinstance(validator, type):
        return StoredField(name, validators.require_type(validator), optional, validator)
    return StoredField(name, validator, optional)


class StoredFields:
    FIELDS: ClassVar[dict[str, StoredField]] = {}


class Record(StoredFields):
    """A dataclass that is stored as one JSON object."""

    @classmethod
    def from_json(cls, value: object, axis_sizes: validators.AxisSizes) -> Self:
        """Validate and convert a JSON object. This method is the record's validator."""
        keys = validators.check_type(value, dict).keys()
        fields = {name: field for name, field in cls.FIELDS.items() if field.name in keys or not field.is_optional}
        entries = validators.require_entries({field.name: field.validator for field in fields.values()})(
            value, axis_sizes
        )
        return cls(**{name: entries[field.name] for name, field in fields.items()})

    def to_json(self) -> dict[str, object]:
        values = ((field, getattr(self, name)) for name, field in self.FIELDS.items())
        return {
            field.name: _encode_value(value) for field, value in values if value is not None or not field.is_optional
        }


class SectionGroup(StoredFields, CacheOwner):
    """A dataclass with one section per field. Fields from a file are loaded and validated on first access."""

    _file: ModelFile | None = None
    _prefix = ""

    def __post_init__(self) -> None:
        # The caller of fit still holds the metadata and the vocabulary, and may mutate them.
        attributes = vars(self)
        attributes |= {k: protect_value(v) for k, v in attributes.items() if isinstance(v, pl.DataFrame | list)}

    @classmethod
    def from_file(cls, file: ModelFile, prefix: str = "") -> Self:
        """Create an instance without reading any section."""
        return cls._from_attributes({"_file": file, "_prefix": prefix})

    @classmethod
    def list_section_names(cls, prefix: str = "") -> list[str]:
        names: list[str] = []
        for field in cls.FIELDS.values():
            name = prefix + field.name
            names += [name] if field.group_type is None else field.group_type.list_section_names(name)
        return names

    def replace(self, **changes: object) -> Self:
        """Return a copy with ``changes``. Unlike ``dataclasses.replace``, this loads no other field."""
        return self._from_attributes(self._get_uncached_attributes() | changes)

    def to_sections(self, prefix: str = "") -> dict[str, object]:
        """Return the content of each section, by stored name."""
        sections: dict[str, object] = {}
        for attribute, field in self.FIELDS.items():
            if isinstance(value := getattr(self, attribute), SectionGroup):
                sections |= value.to_sections(prefix + field.name)
            elif value is not None:
                sections[prefix + field.name] = _encode_value(value)
        return sections

    def validate_field[Value](self, attribute: str, validator: validators.Validator[Value]) -> Value:
        """Return a field after a further validation, such as of a shape that depends on other sections."""
        if (value := getattr(self, attribute)) is None:
            raise self.make_error(attribute, "is missing")
        return self._validate_section(self.FIELDS[attribute], value, validator)

    def make_error(self, attribute: str, problem: str) -> InputError:
        """Return the error for an invalid section. ``problem`` completes a sentence that starts with its name."""
        return self._make_section_error(self.FIELDS[attribute], problem)

    def __getstate__(self) -> object:
        # The directory of on-disk counts may be gone when the pickle is loaded, so the pickle includes them.
        attributes = self._get_uncached_attributes()
        return attributes | {k: DiskCountsPickleProxy(v) for k, v in attributes.items() if isinstance(v, DiskCounts)}

    @classmethod
    def _from_attributes(cls, attributes: dict[str, object]) -> Self:
        group = object.__new__(cls)
        vars(group).update(attributes)
        return group

    def _load_field(self, field: StoredField) -> object:
        file, name = self._file, self._prefix + field.name
        assert file is not None
        if field.group_type is not None:
            return field.group_type.from_file(file, name)
        if name in file:
            return file._get_or_compute(name, lambda: self._validate_section(field, file[name], field.validator))
        if not field.is_optional:
            raise self._make_section_error(field, "is missing")
        return None

    def _validate_section[Value](
        self, field: StoredField, value: object, validator: validators.Validator[Value]
    ) -> Value:
        try:
            return validator(value, self._get_axis_size)
        except validators.InvalidSectionError as error:
            raise self._make_section_error(field, str(error)) from None
        except validators.UnknownChoiceError as error:
            raise InputError(
                f"The {self._describe_source()} was fitted with {error.args[0]!r}, which this version does not "
                "support. Upgrade topicweave."
            ) from None

    def _get_axis_size(self, axis: str) -> int:
        """Return the length of ``axis`` from the header. A group overrides this for axes that a section defines."""
        assert self._file is not None
        size = self._file.header["sizes"].get(axis)
        if type(size) is not int or not 0 < size < 2**31:
            raise InputError(f"Invalid {self._describe_source()}: the header has no valid size for axis {axis}.")
        return size

    def _make_section_error(self, field: StoredField, problem: str) -> InputError:
        return InputError(f"Invalid {self._describe_source()}: section {self._prefix + field.name!r} {problem}.")

    def _describe_source(self) -> str:
        return "model" if self._file is None else f"model file {self._file.path}"


class StateComponent(SectionGroup):
    """A top-level group of sections. A ``FittedState`` holds at most one instance of each subclass."""


def _encode_value(value: object) -> object:
    return value.to_json() if isinstance(value, Record) else value

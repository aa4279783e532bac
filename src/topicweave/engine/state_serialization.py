"""Conversion of nested parameters and block states to JSON and arrays, and back.

A dataclass or named tuple is stored under the names given to ``register_record``, so renaming or moving it in Python
does not change the format. Decoding instantiates only registered classes, and never imports a module.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicweave.kernels.simd import copy_aligned


class RecordSchema(NamedTuple):
    name: str
    record_type: type
    attributes: dict[str, str]  # the Python attribute of each stored field name


RECORD_SCHEMAS: dict[str, RecordSchema] = {}
_schemas_by_type: dict[type, RecordSchema] = {}


def register_record[Record: type](name: str, fields: str, /, **renamed: str) -> Callable[[Record], Record]:
    """Return a class decorator that allows a dataclass or a named tuple in checkpoints.

    Parameters
    ----------
    name : str
        The stored name of the record type.
    fields : str
        The stored field names, separated by spaces, including inherited ones.
    **renamed : str
        ``stored_name="attribute"`` for each field whose Python attribute has a different name.
    """

    def register(cls: Record) -> Record:
        schema = RecordSchema(name, cls, {field: renamed.get(field, field) for field in fields.split()})
        is_dataclass = dataclasses.is_dataclass(cls)
        expected = [field.name for field in dataclasses.fields(cls)] if is_dataclass else vars(cls)["_fields"]
        if sorted(schema.attributes.values()) != sorted(expected):
            raise TypeError(f"The record {name!r} lists the fields {fields!r}, but {cls.__name__} has {expected}.")
        if RECORD_SCHEMAS.get(name, schema).record_type.__qualname__ != cls.__qualname__:  # A reload is no conflict.
            raise TypeError(f"The record name {name!r} is already registered for another class.")
        RECORD_SCHEMAS[name] = _schemas_by_type[cls] = schema
        return cls

    return register


def flatten_tree(tree: object) -> tuple[object, dict[str, NDArray[np.generic]]]:
    """Split ``tree`` into a JSON structure and its arrays by name. An array that occurs twice is stored once."""
    arrays: dict[str, np.ndarray | np.generic] = {}
    names_by_id: dict[int, str] = {}

    def encode_node(node: object) -> list[object]:
        if isinstance(node, np.ndarray | np.generic):
            name = names_by_id.setdefault(id(node), str(len(names_by_id)))
            arrays[name] = node
            return ["array" if isinstance(node, np.ndarray) else "scalar", name]
        if node is None or isinstance(node, bool | int | float | str):
            return ["plain", node]
        if isinstance(node, sparse.csr_array):
            return ["sparse", list(map(encode_node, (node.data, node.indices, node.indptr))), node.shape]
        if schema := _schemas_by_type.get(type(node)):
            fields = {field: encode_node(getattr(node, attribute)) for field, attribute in schema.attributes.items()}
            return ["record", schema.name, fields]
        if type(node) is tuple or type(node) is list:
            return ["tuple" if type(node) is tuple else "list", list(map(encode_node, node))]
        if type(node) is dict:
            return ["dict", [[encode_node(key), encode_node(value)] for key, value in node.items()]]
        raise TypeError(f"Cannot store a {type(node).__name__} in a checkpoint. Decorate it with register_record.")

    structure = encode_node(tree)
    return structure, {name: np.asarray(array) for name, array in arrays.items()}


def rebuild_tree(structure: object, read_array: Callable[[str], NDArray[np.generic]]) -> object:
    """Invert ``flatten_tree``. Raise ``ValueError`` for an unknown node type, record name or field name."""
    arrays: dict[str, NDArray[np.generic]] = {}

    def decode_node(node: object) -> object:
        match node:
            case ["array", str(name)]:
                if name not in arrays:
                    arrays[name] = copy_aligned(read_array(name))
                return arrays[name]
            case ["scalar", str(name)]:
                return read_array(name)[()]
            case ["plain", value]:
                return value
            case ["sparse", list(children), [n_rows, n_columns]]:
                return sparse.csr_array(tuple(map(decode_node, children)), (n_rows, n_columns))
            case ["tuple", list(children)]:
                return tuple(map(decode_node, children))
            case ["list", list(children)]:
                return list(map(decode_node, children))
            case ["dict", list(items)]:
                return {decode_node(key): decode_node(value) for key, value in items}
            case ["record", str(name), dict(fields)] if name in RECORD_SCHEMAS:
                _, record_type, attributes = RECORD_SCHEMAS[name]
                if fields.keys() == attributes.keys():
                    return record_type(**{attributes[field]: decode_node(value) for field, value in fields.items()})
        raise ValueError(f"Invalid checkpoint node: {node!r:.80}")

    return decode_node(structure)

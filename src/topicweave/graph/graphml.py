"""A streaming GraphML writer. Graph libraries build the whole document in memory, which large networks exceed."""

from typing import IO

import polars as pl

from topicweave.io.tables.output import StreamedTable, flatten_columns
from topicweave.utils.messages import InputError, format_name_list

_GRAPHML_HEADER = '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
_INVALID_XML_PATTERN = r"[\x00-\x08\x0b\x0c\x0e-\x1f\uFFFE\uFFFF]"
_XML_ESCAPES = {character: f"&#{ord(character)};" for character in '&<>"\t\n\r'}


def write_graphml(
    stream: IO[bytes], ids: pl.Series, nodes: pl.DataFrame, edges: StreamedTable, *, is_directed: bool
) -> None:
    """Write a graph. ``nodes`` has attributes. ``edges`` has ``source`` and ``target`` indices, then attributes."""
    if (invalid_ids := ids.filter(ids.str.contains(_INVALID_XML_PATTERN))).len():
        raise InputError(
            f"The id {format_name_list([invalid_ids[0]])} has a control character, which GraphML does not allow. "
            "Change it, or write .csv."
        )
    ids, attributes = _escape_xml(ids), flatten_columns(nodes)
    stream.write(_GRAPHML_HEADER.encode())
    _write_key_declarations(stream, "node", attributes)
    _write_key_declarations(stream, "edge", edges.empty_frame.get_columns()[2:])
    stream.write(b'<graph edgedefault="%s">\n' % (b"directed" if is_directed else b"undirected"))
    _write_elements(stream, "node", [ids.alias("id")], attributes)
    for block in edges.iter_slices():
        endpoints = [ids.gather(block[name]).alias(name) for name in ("source", "target")]
        _write_elements(stream, "edge", endpoints, block.get_columns()[2:])
    stream.write(b"</graph>\n</graphml>\n")


def _write_key_declarations(stream: IO[bytes], tag: str, attributes: list[pl.Series]) -> None:
    for index, column in enumerate(attributes):
        name, type_name = _escape_xml(pl.Series([column.name])).item(), _get_graphml_type(column.dtype)
        stream.write(f'<key id="{tag[0]}{index}" for="{tag}" attr.name="{name}" attr.type="{type_name}"/>\n'.encode())


def _get_graphml_type(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "long" if dtype.is_integer() else "double"
    return "boolean" if dtype == pl.Boolean else "string"


def _write_elements(stream: IO[bytes], tag: str, xml_attributes: list[pl.Series], attributes: list[pl.Series]) -> None:
    values = [_escape_xml(column) if column.dtype == pl.String else column for column in attributes]
    fragments = [
        pl.lit(f"<{tag}"),
        *(pl.format(f' {column.name}="{{}}"', pl.lit(column)) for column in xml_attributes),
        pl.lit(">"),
        *(pl.format(f'<data key="{tag[0]}{index}">{{}}</data>', pl.lit(column)) for index, column in enumerate(values)),
        pl.lit(f"</{tag}>\n"),
    ]
    stream.write(pl.select(pl.concat_str(fragments, ignore_nulls=True).str.join()).item().encode())


def _escape_xml(text: pl.Series) -> pl.Series:
    return text.str.replace_all(_INVALID_XML_PATTERN, " ").str.replace_many(_XML_ESCAPES)

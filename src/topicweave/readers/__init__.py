"""Readers that turn files and in-memory objects into corpora, links and labels.

``formats/`` decodes one file into a Table, and ``formats/registry.py`` explains how to add a format. ``tables/`` reads
a table whole, in chunks or from shards. ``corpus``, ``links``, ``references`` and ``labels/`` interpret its columns.
"""

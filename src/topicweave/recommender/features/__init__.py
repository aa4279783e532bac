"""The features of (query, candidate) pairs, from which the ranker predicts links.

To add a feature, add its name and definition to ``FEATURE_GROUPS`` in ``table.py``, and compute it in one of:

- ``documents.py``, if it depends only on the candidate;
- ``topics.py``, if it depends on topic proportions;
- ``extractor.py``, if it depends on cosines or on propagation over the network (``random_walks.py``).

Training, storage and the ``ignore`` parameter all follow the table. In a model file that does not list a feature,
that feature has weight 0.
"""

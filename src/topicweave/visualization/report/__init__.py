"""The self-contained HTML report of a fitted model.

``builder`` collects the JSON data of each view from ``views/``, and ``page`` embeds it in one file with the scripts
and styles of ``assets/``.
"""

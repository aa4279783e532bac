"""The labelling app: a local web server on which annotators label documents and judge links.

``routes`` passes each request to ``dispatcher``, which runs a method of ``read_handlers`` or ``write_handlers`` on
one worker thread. The browser's code is in ``static/``.
"""

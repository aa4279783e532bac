"""One module for each file format. ``registry`` selects among them, and explains how to add one."""

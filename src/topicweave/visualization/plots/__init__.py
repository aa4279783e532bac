"""Matplotlib figures. They do not use pyplot's global state."""

"""Reading a table of any format, whole, in chunks or from shards, and choosing its text and id columns."""

"""In-memory and on-disk tables, and table output."""

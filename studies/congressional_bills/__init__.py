"""Replication of Lu and Hao's study of the Congressional Bills on public labels. See docs/study.md."""

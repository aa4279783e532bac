"""Code that the benchmarks share: corpora, timing, tables and targets."""

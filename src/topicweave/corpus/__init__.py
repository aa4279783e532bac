"""The Corpus container, with its counts, texts and ids."""

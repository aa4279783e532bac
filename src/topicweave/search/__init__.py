"""Document retrieval: the inverted index, term weightings, queries, similarities and keywords."""

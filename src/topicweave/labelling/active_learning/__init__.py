"""Selection of the documents and links to annotate next."""

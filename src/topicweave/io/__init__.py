"""File access below the readers: decompression, atomic writes, the model archive, the label store and tables."""

"""Classification of documents from few labels."""

"""Makes questions from documents, with a model."""

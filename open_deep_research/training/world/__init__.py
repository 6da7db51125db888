"""A fictional encyclopedia, and questions about it whose answers are proved in code."""

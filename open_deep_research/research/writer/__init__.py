"""The writer, which turns the research into a bare answer and a cited explanation."""

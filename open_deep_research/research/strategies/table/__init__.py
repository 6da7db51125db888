"""A table: the same questions for each of many rows, each row researched and audited apart."""

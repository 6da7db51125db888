"""The pipelines that lead from a question to a result: quick, standard, heavy and report."""

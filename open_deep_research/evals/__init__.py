"""Batches of questions: data sets, the runner and scoring."""

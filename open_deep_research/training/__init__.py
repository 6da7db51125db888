"""Trains a research model: synthetic questions, training rows, the three stages, and rollouts."""

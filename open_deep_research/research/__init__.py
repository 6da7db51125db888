"""A run's life cycle: start, resume, replay and follow up."""

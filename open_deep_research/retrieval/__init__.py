"""Cuts sources into passages and ranks them."""

"""Strict fakes of the providers' wire formats, written from their documents. None was compared with a live service."""

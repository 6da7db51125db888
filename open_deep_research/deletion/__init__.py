"""Deletes runs, with whatever only they brought into the uploads, the library and the caches."""

"""The `odr` command."""

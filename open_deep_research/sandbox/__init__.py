"""Where the manager's Python runs: see `choose.open_sandbox`."""

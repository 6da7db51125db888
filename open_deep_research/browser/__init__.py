"""Opens addresses and pages through them."""

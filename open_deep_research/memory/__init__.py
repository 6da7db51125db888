"""What runs save to the library and take from it."""

"""Read workbooks and delimited text. Each format's reader fills the same `Sheet`."""

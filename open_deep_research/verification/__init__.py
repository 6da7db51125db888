"""Whether claims hold: checks against evidence, the audit of a text, attribution and rechecking."""

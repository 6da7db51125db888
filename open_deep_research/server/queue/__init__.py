"""The durable, fair queue of a server's runs."""

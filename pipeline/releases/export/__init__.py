"""A release in the formats that other tools read."""

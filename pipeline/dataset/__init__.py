"""The files in which stages meet, each with its one schema, and the rules that they share."""

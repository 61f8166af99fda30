"""Where files come from, and what their names and tables say about them."""

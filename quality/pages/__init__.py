"""Self-contained HTML pages: they load nothing, and users' text in them stays text."""

"""The curators' loop: queues of doubtful photos, FiftyOne to show them, and decisions on them."""

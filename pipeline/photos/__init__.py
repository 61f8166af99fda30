"""One photo at a time: decoding it, resizing it, and measuring and fingerprinting it."""

"""The review in a browser: FiftyOne, its MongoDB, and our panel beside its grid."""

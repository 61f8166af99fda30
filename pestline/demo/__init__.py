"""`pestline demo`: a workspace of synthetic insects."""

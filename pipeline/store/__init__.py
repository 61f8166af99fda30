"""`data/store/`: the pixels of every photo, and a row for each time that a file was read."""

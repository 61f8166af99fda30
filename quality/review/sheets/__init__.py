"""The review without a browser: a queue as a workbook, and `pestline decide`."""

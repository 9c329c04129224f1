"""Files and standard input, read as batches of rows."""

"""A monitor: it keeps the records, and derives its figures from them."""

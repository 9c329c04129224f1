"""The service behind `streammetrics watch`: monitors that can be left running."""

"""Windows and groups, which wrap any metric and each other."""

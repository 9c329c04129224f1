"""Late labels, joined to their predictions by id."""

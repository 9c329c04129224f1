"""What is kept of a stream. States trust their samples, and know no metric's name."""

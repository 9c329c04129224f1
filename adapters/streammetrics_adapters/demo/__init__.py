"""The demo: two models, a broker and their monitor, all in one process."""

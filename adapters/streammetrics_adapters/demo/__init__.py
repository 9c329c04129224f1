"""The demo: two models, a broker and their monitors, all in one process."""

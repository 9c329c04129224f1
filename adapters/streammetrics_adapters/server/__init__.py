"""The HTTP server: the page, the API and Prometheus."""

"""The dashboard: what it shows, the server that serves it, and the JSON API."""

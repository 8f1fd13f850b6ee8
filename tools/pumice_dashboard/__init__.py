"""The web dashboard: pages that are rendered on the server from a watch cache."""

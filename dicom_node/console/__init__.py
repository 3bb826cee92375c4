"""The admin's view of a node: web pages, health and metrics."""

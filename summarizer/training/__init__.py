"""Makes and measures model bundles. Serving never imports this."""

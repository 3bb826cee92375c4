"""From a site's own archive to its own model: suggest, label, train, compare."""

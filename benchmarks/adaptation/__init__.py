"""What labels buy a site: the samplers' learning curves, and the whole path on real loops."""

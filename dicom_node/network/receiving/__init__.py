"""The node as others call it: who is let in, and how their objects reach the disk."""

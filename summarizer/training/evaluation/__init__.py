"""Measures bundles on patients and scenes that they never learnt from."""

"""Misaligns aligned pairs by a protocol, and measures what a method makes of them."""

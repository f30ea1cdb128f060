"""Rewrites an exported network to compute in 8-bit integers, which a CPU does several at a time."""

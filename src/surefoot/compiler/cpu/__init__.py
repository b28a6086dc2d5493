"""The CPU as a device: one world to a SIMD lane, and blocks of worlds shared among threads."""

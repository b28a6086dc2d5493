"""Announce, diagnose, save and replay the failures of worlds."""

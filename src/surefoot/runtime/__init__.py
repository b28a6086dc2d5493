"""Bind arrays to a kernel and launch it. Every kernel is launched from here."""

"""From controls to impulses. Start at `Actuation`."""

"""Where cloth and solids touch shapes, one another and themselves."""

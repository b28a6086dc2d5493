"""Answer questions about one instant: poses, contacts, rays and pictures."""

"""Newton's matrix where cloth or a solid adds its nodes: the vertices that move by themselves."""

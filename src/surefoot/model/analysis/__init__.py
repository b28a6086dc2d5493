"""Facts that follow from a model's tables, such as its default pose and what may touch."""

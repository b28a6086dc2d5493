"""Tools that put a simulator to the test: checks of gradients, models and bits, and replays."""

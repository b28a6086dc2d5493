"""Tools that put a simulator to the test: its gradients, its model, its bits and its speed."""

"""Solve with the Hessian when some costs join two moving segments, and so break the tree."""

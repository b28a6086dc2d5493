"""Read `<flexcomp>`, `<flex>` and `<composite type="cable">`."""

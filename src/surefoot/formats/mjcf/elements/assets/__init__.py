"""Read the meshes and height fields of `<asset>`."""

"""Read `<actuator>`: what each one drives, and by which force law."""

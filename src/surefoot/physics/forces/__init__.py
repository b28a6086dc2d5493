"""Each force is a Jacobian, which says what moves, and a law from that motion to an impulse."""

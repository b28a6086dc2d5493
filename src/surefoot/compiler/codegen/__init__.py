"""What every compiled device shares: LLVM text for a program, and the slots that it reads."""

"""The step, written once for the compiler. Start reading at `step.py`."""

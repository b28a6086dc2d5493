"""An NVIDIA GPU as a device: one world to a thread."""

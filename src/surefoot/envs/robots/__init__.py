"""What the tasks work out from a robot's model, and the robots that they take by default."""

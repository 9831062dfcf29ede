"""Lines and segments on a reconstruction: which one they belong to, what they read, and their labels."""

"""Ultrasound recordings, tracker poses and results as files."""

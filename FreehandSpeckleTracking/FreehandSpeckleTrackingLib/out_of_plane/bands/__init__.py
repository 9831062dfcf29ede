"""Steps out of the plane from how fast the octave bands of the picture change."""

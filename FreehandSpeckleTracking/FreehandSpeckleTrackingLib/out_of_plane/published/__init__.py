"""The methods of Laporte and Arbel, "Measurement Selection in Untracked Freehand 3D Ultrasound".

Arrays over pairs of frames are indexed `[lag - 1, first frame, patch]`, with NaN where there is no pair.
"""

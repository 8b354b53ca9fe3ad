"""Speech: recordings in, phoneme-like units and label files out."""

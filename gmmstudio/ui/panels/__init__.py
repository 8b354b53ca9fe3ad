"""The parts of the window that serve every kind of data."""

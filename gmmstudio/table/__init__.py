"""Tables: reading them, choosing columns, and writing result tables."""

"""Tables: reading CSV, TSV and xlsx files, choosing columns, and writing result tables."""

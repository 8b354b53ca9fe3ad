"""CSV, TSV, xlsx, SPSS and Stata files as cells and numbers."""

"""Reading recorded series from CSV, text and Excel files, DataFrames and arrays."""

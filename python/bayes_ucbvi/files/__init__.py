"""Reading and writing: atomic files, versioned archives and spreadsheet tables."""

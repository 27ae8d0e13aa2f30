"""Finding the table among a sheet's cells of text, and typing its columns."""

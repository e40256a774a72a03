"""Cases and cohorts: sheets, folders, duplicates and phantoms."""

"""Reading tables, finding what each column is for, and writing submissions."""

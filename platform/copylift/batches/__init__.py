"""Running a function over batches of plain data: in this process, or on Ray Data."""

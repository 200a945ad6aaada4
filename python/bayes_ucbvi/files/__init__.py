"""Reading tables, and writing files safely. PyArrow loads only when a table is read."""

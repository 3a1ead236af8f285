"""Tables in files. One pipeline, in reader.py: bytes, cells, body and labels, numbers, totals."""

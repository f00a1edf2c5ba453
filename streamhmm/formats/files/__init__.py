"""Tables in files, as people save them: `reader.read_table` and `writer.write_table`."""

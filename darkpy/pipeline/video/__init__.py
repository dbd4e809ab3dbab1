"""Video files and streams, through PyAV. Importing any module here needs the `video` extra."""

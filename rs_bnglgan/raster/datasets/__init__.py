"""What a file's header says of its bands, and views of files that answer as a GDAL dataset does."""

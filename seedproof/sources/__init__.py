"""Conversion of vendors' data to a directory of files that `seedproof run` reads."""

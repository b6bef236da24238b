"""The built-in search strategies, one file each."""

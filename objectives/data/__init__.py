"""From a data set's name, a file or a DataFrame to training arrays: read, clean, split, encode, cache."""

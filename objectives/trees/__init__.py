"""Decision trees as plain arrays: growing one, and classifying with one or many."""

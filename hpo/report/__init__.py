"""The report, the live dashboard and the figures, all made from the store alone."""

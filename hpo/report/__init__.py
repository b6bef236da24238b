"""`report.html`: one page that opens offline, made from the store alone."""

"""What is scored: data, models, metrics and benchmark functions."""

"""Ways to tune code that was written for something else: a program, an Optuna objective or a library's loop."""

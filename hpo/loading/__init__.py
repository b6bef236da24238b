"""Finding objectives and strategies by name, and moving their code between processes."""

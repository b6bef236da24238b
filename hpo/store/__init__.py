"""What a study keeps on disk: its settings, its results and its checkpoints."""

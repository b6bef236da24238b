"""What a study found: trials, runs, the leaderboard and their tables."""

"""What makes DEAP, Optuna, pyswarms and Stable-Baselines3 ask and tell under our loop."""

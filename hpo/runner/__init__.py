"""The one loop: budgets, seeds, repeats, failures and replay."""

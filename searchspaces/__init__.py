"""What can be chosen: parameters, spaces, objectives, and their Gymnasium and Optuna views."""

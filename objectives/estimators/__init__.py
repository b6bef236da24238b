"""Training, converting and saving the classifiers of scikit-learn."""

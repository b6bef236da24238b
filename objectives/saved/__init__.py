"""Trained models with their preprocessing: saved, loaded, explained and exported."""

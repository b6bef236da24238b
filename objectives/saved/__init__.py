"""Saved models with their preprocessing, which label raw rows."""

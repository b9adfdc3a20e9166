"""Extracts and compares final answers, numbers and formulas. Imports nothing from Django."""

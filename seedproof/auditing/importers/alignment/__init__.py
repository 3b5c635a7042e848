"""Aligning runs whose calendars, frequencies or date labels differ."""

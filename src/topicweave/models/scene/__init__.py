"""Scene classification from visual words (Fei-Fei and Perona 2005)."""

"""The compiled path of an observation: predict, update, score, alert."""

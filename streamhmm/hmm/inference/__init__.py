"""What a model makes of observations: beliefs, paths, likelihoods and forecasts."""

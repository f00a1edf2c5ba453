"""The regression family, with the regressors and seasons that it draws from the past."""

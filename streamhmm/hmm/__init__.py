"""The mathematics of one model: emissions, inference, forecasting and EM."""

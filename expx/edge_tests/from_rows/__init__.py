"""The sums over rows behind one pair's test: its regression, and the products of its residuals."""

"""Tables of prices, and their returns."""

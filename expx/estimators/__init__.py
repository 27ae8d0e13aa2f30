"""The scikit-learn estimators: thin shells around the steps before them."""

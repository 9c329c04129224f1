"""What the records show besides the metrics: drift, estimates, change points and weak segments."""

"""The records that a monitor keeps, and the join of predictions with their labels."""

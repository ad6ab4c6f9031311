"""A companion to two papers on Q-learning in evolutionary algorithms."""

"""What images, speech and tables have in common: models, classes, and the protocol of a kind."""

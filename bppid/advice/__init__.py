"""What gains to use: from a model of the plant, or from trials on the plant itself."""

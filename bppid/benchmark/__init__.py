"""The plants and protocol by which control quality is measured."""

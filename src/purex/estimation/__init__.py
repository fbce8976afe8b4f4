"""From rewards to the model that best explains them."""

"""The one few-shot learner. It sees features, never images or networks."""

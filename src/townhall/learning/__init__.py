"""Fine-tune a model. A recipe builds examples and a test, and one trainer serves them all."""

"""TorchLearner and its parts."""

"""The Trainer, and what it is given: learners, callbacks, schedules and metrics."""

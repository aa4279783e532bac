"""The model-independent fit loop, with its executors, minibatch schedule and checkpoints."""

"""The main job: train, evaluate, audit and report."""

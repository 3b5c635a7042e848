"""What every learner's training loop shares: environment, generator, optimizer and buffers."""

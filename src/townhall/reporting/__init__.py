"""Turn a run's events into files and terminal output, whatever its kind."""

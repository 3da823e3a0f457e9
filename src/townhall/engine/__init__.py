"""What runs any kind of study: its contract, the registry of kinds, study files and forks."""

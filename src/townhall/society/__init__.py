"""What a town and a feed share: ties between people, and news that spreads."""

"""What the town and the feed studies share: ties between people, and news that spreads."""

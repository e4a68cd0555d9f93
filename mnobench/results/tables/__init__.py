"""Tables: their layout in each format, and the leaderboard, pivot and published comparison."""

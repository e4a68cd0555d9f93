"""Tables beside a leaderboard: ablations, searches, transfer, physics, robustness and costs."""

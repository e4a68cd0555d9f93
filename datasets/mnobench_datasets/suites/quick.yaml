summary: A first leaderboard in a few minutes.
seeds: [0]
datasets: [green, heat-burgers]
models: [mean, mno, deeponet]

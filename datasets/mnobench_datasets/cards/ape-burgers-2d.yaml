summary: APEBench's scenario for Burgers' equation in 2D.
revision: 1
family: dynamics
settings:
  units: difficulty
  scheme: apebench
  nodes: 160
  dimensions: 2
  vector: true
  diffusion: 1.5
  convection: -1.5
  precision: float32
rollout: {horizon: 100, training_horizon: 50}
n_alpha: 50
n_u: 1
n_validation: 5
n_holdout: 32
n_test: 30
n_u_test: 1
training: {batch: 2}
published:
  source: Koehler, Niedermayr, Westermann and Thuerey, APEBench, arXiv 2411.00180
  note: >-
    Read from their chart, to about 0.004. Each is a median over seeds, after 10,000 updates.
    Their networks have some 30,000 parameters and another optimizer. Dil is their dilated ResNet.
  metrics:
    rollout: {Conv: 0.15, Res: 0.055, UNet: 0.16, Dil: 0.14, FNO: 0.33}

summary: APEBench's scenario for the Kuramoto-Sivashinsky equation in 1D.
revision: 1
family: dynamics
settings:
  units: difficulty
  scheme: apebench
  nodes: 160
  diffusion: -1.2
  hyperdiffusion: -15
  gradient_norm: -6
  warmup: 500
rollout: {horizon: 100, training_horizon: 50}
n_alpha: 50
n_u: 1
n_validation: 5
n_holdout: 256
n_test: 30
n_u_test: 1
training: {batch: 20}
published:
  source: Koehler, Niedermayr, Westermann and Thuerey, APEBench, arXiv 2411.00180
  note: >-
    Read from their chart, to about 0.004. Each is a median over seeds, after 10,000 updates.
    Their networks have some 30,000 parameters and another optimizer. Dil is their dilated ResNet.
  metrics:
    rollout: {Conv: 0.27, Res: 0.26, UNet: 0.195, Dil: 0.16, FNO: 0.54}

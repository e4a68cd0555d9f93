summary: APEBench's scenario for the Korteweg-de Vries equation in 1D.
revision: 1
family: dynamics
settings:
  units: difficulty
  scheme: apebench
  nodes: 160
  dispersion: -14
  hyperdiffusion: -9
  convection: -2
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
    rollout: {Conv: 0.125, Res: 0.88, UNet: 0.095, Dil: 0.08, FNO: 0.21}

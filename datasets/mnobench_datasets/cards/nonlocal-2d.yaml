summary: Gaussian averages on a square, with a radius that varies in space ([WS] Example 2.3).
revision: 1
family: nonlocal
settings:
  dimensions: 2
  profile: gaussian
  radius: [0.02, 0.12]
  ood_radius: [0.02, 0.18]
  field: {length: 0.3}
  inputs: {modes: 3, decay: 1.0}
  sensors: 16
  nodes: 32
n_alpha: 512
n_u: 8
n_test: 1024

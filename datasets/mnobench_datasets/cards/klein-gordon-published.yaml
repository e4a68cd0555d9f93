summary: Cubic Klein-Gordon equations, at the MNO papers' sizes.
revision: 1
family: klein-gordon
settings: {snapshots: 64, nodes: 128, sensors: 128}
n_alpha: 200
n_u: 50
n_test: 80
n_u_test: 50
published:
  source: Weihs, Liao, Sun and Schaeffer, arXiv 2608.11831
  note: >-
    They train on 200 operators x 50 functions on a 64 x 128 grid, from their own solver.
    Their MNO has 16.7 M parameters and their other networks about 9.6 M.
  metrics:
    rel_l2:
      MNO: 0.0284
      DeepONet: 0.1025
      MIONet: 0.1119
      DeepONet without alpha: 0.2858
      Kernel: 0.0031

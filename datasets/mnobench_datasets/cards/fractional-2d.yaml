summary: Fractional Laplacians on a square, with an order that varies in space ([WS] Example 2.4).
revision: 1
family: fractional
settings:
  dimensions: 2
  field: {length: 2.0}
  inputs: {modes: 3, decay: 2.0}
  sensors: 16
  nodes: 32
n_alpha: 512
n_u: 8
n_test: 1024

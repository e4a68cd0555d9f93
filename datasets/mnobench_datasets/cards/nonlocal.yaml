summary: Averages over an interval whose radius varies in space ([WS] Example 2.3).
revision: 1
family: nonlocal
n_alpha: 512
n_u: 8

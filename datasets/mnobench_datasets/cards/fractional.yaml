summary: Fractional Laplacians whose order varies in space ([WS] Example 2.4).
revision: 1
family: fractional
n_alpha: 512
n_u: 8

summary: Cubic Klein-Gordon equations from the MNO papers, on a 22 x 32 grid.
revision: 1
family: klein-gordon
n_alpha: 256
n_u: 16
n_test: 512

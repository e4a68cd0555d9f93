summary: Logistic growth with a varying diffusivity from the MNO papers, on a 22 x 32 grid.
revision: 1
family: variable-diffusion
n_alpha: 256
n_u: 16
n_test: 512

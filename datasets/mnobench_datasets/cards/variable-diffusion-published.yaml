summary: Logistic growth with a varying diffusivity from the MNO papers, with their full protocol.
revision: 1
family: variable-diffusion
settings: {snapshots: 64, nodes: 128, sensors: 128, resolution: 128}
n_alpha: 200
n_u: 50
n_test: 80
n_u_test: 50

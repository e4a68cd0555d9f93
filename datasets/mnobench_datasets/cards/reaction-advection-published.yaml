summary: Diffusion, advection and reaction from the MNO papers, with their full protocol.
revision: 1
family: reaction-advection
settings: {snapshots: 64, nodes: 128, sensors: 128}
n_alpha: 200
n_u: 50
n_test: 80
n_u_test: 50

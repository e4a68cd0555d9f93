summary: Do we match the published errors on the original files, at the published sizes? It needs a GPU.
datasets:
  - fno-darcy-original
  - fno-navier-stokes-1e-5-original
  - geofno-elasticity-original
  - geofno-plasticity-original
  - geofno-airfoil-original
  - geofno-pipe-original
  - pdebench-shallow-water-original
  - pdebench-reaction-2d-original
  - cno-poisson-original
  - cno-darcy-original
# The sizes are those of the authors' scripts for Darcy flow, and for the airfoil in the case of
# `ffno`. On a grid their Transolver and LinearNO also have 3 x 3 convolutions, and ours do not.
models:
  - mean
  - multigrid
  - name: fno
    settings: {width: 32, depth: 4, modes: 12, channel_mlp: false, padding: 0.05}
  - name: ffno
    settings: {width: 64, depth: 24, modes: 31, expansion: 4}
  - name: transolver
    settings: &attention {width: 128, depth: 8, query_depth: 8, heads: 8, slices: 64}
  - name: linear-no
    settings: *attention
training: {epochs: 500, batch: 4, lr: 1e-3}
bounds: [holdout]

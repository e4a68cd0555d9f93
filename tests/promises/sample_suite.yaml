# A suite as its author wrote it for the first release. It must keep working unchanged.
name: sample
plugins: [sample_plugin.py]
seeds: [0, 1]
delta: 0.1
datasets:
  - name: shift
    family: shift
    settings: {inputs: {modes: 2, decay: 1}}
    n_alpha: [32, 64]
    n_u: 4
    noise: 0.01
    n_validation: 16
    n_holdout: 256
    n_test: 64
  - name: exported
    family: file
    settings: {path: format-1/burgers.npz}
models:
  - mean
  - {name: decayed, datasets: [shift], training: {steps: 100, lr: 3e-2}}
  - {name: small-mno, architecture: mno, settings: {width: 8}, datasets: [exported]}
bounds: [hoeffding, {name: kl, bound: holdout, settings: {method: kl}}, covering]
metrics: [mean_absolute]
rank_by: mean_absolute
training: {steps: 30}

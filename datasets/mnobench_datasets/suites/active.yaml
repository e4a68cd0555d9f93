summary: Do n chosen training operators do as well as n random ones, or as the 2n of the data sets named -twice?
seeds: [0, 1, 2]
datasets:
  - name: green
    n_alpha: 8
    <<: &chosen
      sweep: {choose: [random, spread, disagreement]}
      <<: &sizes {n_u: 64, n_validation: 64, n_test: 256, n_holdout: 256}
  - {name: green-twice, card: green, n_alpha: 16, <<: *sizes}
  - {name: heat, card: heat-burgers, settings: {burgers_share: 0}, n_alpha: 6, <<: *chosen}
  - {name: heat-twice, card: heat-burgers, settings: {burgers_share: 0}, n_alpha: 12, <<: *sizes}
  - {name: heat-burgers, n_alpha: 8, <<: *chosen}
  - {name: heat-burgers-twice, card: heat-burgers, n_alpha: 16, <<: *sizes}
  - {name: klein-gordon, n_alpha: 6, <<: *chosen}
  - {name: klein-gordon-twice, card: klein-gordon, n_alpha: 12, <<: *sizes}
  - {name: fractional, n_alpha: 16, <<: *chosen}
  - {name: fractional-twice, card: fractional, n_alpha: 32, <<: *sizes}
models: [mno]
training: {steps: 300}
bounds: [holdout]

family: file
settings:
  path: meshes.h5
  y: {key: "*/w", axes: sample t point, points: "*/xy"}
  independent: true
rollout: {}

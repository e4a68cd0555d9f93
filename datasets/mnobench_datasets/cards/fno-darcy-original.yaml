summary: The FNO paper's Darcy flow at 85 x 85, from the original files.
revision: 1
family: file
settings:
  path: [piececonst_r421_N1024_smooth1.mat, piececonst_r421_N1024_smooth2.mat]
  # An unofficial mirror, with checksums from other projects' download scripts. The authors have Darcy_421.zip in
  # https://drive.google.com/drive/folders/1UnbQh2WWc6knEHbLn-ZaXrKUZhp7pjt-
  url:
    piececonst_r421_N1024_smooth1.mat: https://huggingface.co/datasets/kmario23/standard-pde-benchmark/resolve/main/darcy/piececonst_r421_N1024_smooth1.mat
    piececonst_r421_N1024_smooth2.mat: https://huggingface.co/datasets/kmario23/standard-pde-benchmark/resolve/main/darcy/piececonst_r421_N1024_smooth2.mat
  sha256:
    piececonst_r421_N1024_smooth1.mat: c8b1fd73a8bae85aa48afeb1fabd01204a03debe8e208524b72f615e13d2f664
    piececonst_r421_N1024_smooth2.mat: c6522cf6cb3a8c4818268b2b07464a85e55ecd7206a23b4b1ac435bfae2e3eb5
  alpha: []
  u: {key: coeff, axes: sample x y}
  y: {key: sol, axes: sample x y}
  stride: {x: 5, y: 5}
  # The second file starts at row 1024, so the test is its first 200.
  rows: {train: [0, 1000], test: [1024, 1224], validation: [1224, 1274], holdout: [1274, null]}
  independent: true
published:
  source: >-
    Tiwari et al., LaMO, arXiv 2505.19105; Transolver++ from thuml/Transolver_plus; LinearNO from arXiv 2511.06294;
    MoNo from arXiv 2608.09764
  note: >-
    Theirs train for 500 epochs on a GPU. Our validation and hold-out are rows that the protocol does not use. The FNO
    paper's own script tests on only the first 100 of our 200 samples.
  metrics:
    rel_l2:
      LaMO: 0.0039
      Transolver++: 0.0049
      LinearNO: 0.005
      Transolver: 0.0059
      MoNo: 0.0059
      F-FNO: 0.0077
      U-Net: 0.008
      GNOT: 0.0105
      FNO: 0.0108
      DeepONet: 0.0588

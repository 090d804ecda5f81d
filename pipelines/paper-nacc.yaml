# The first paper's method and its Table 1, with the settings as written there (its section 4).
# The generator is fitted inside each fold. The paper leaves its network and schedule unstated.
splits: {kind: kfold, folds: 5}
table: [auc, accuracy, sensitivity, specificity]

settings:
  preprocessing: {imputation: knn, per_subject: true, clip: null, unskew: false, censored: false}
  bagging: {splits: 1, share: 0.2}
  calibrate: false
  decide: likeliest
  missing: impute

models:
  early_fusion:
  late_fusion:
  magnet:
  graph_fusion:
    generator:
      denoiser: plain
      gated: false
      width: 256
      schedule: cosine
      timesteps: 200
      sampler: ancestral
      sampling_steps: 200
      epochs: 2000
      epoch_rows: null
      anneal: false
      lr: 1.0e-3
      patience: null
    encoder:
      samples: 4000
      labels: own
      curves: false
      node_identity: false
      layers: 3
      heads: 4
      width: 64
      embedding: 32
      pooling: max
      max_nodes: 256
      dropout: 0.3
      epochs: 100
      batch_size: 32
      lr: 2.0e-3
      weight_decay: 0
      anneal: false
    head:
      warm_start: false
      epochs: 200
      widths: [512, 256]
      dropout: 0
      batch_size: 32
      lr: 1.0e-3
      weight_decay: 0
      patience: 10

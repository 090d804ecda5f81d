# What each part of the two methods gives. Only graph_fusion and mffgcn themselves can be promoted.
table: [auc, accuracy, log_loss]

models:
  # The controls that the first paper lacks.
  graph_fusion:
  real_rows: {method: graph_fusion, ablation: true, encoder: {rows: real, labels: own}}
  random_encoders: {method: graph_fusion, ablation: true, encoder: {rows: none}, head: {lr: 3.0e-3, epochs: 200}}
  gaussian_generator: {method: graph_fusion, ablation: true, generator: {denoiser: gaussian}}
  generator_labels: {method: graph_fusion, ablation: true, encoder: {labels: own}}
  jittered_rows: {method: graph_fusion, ablation: true, encoder: {rows: jittered}}
  no_curves: {method: graph_fusion, ablation: true, encoder: {curves: false}}
  fine_tuned: {method: graph_fusion, ablation: true, head: {fine_tune: true}}
  only: {method: graph_fusion, ablation: true, each_modality: true}

  # The second paper's Table 3, with that paper's settings: diffusion maps, metric learning, feature fusion.
  mffgcn:
  real_landmarks: {method: mffgcn, ablation: true, landmarks: real}
  paper_gcn: &paper
    method: mffgcn
    ablation: true
    decide: likeliest
    landmarks: real
    maps: &maps {neighbours: [], dimensions: 32, relevance: 0}
    network: &network
      metric: false
      features: true
      graph: threshold
      root: false
      penalty: 0
      branch_loss: 0
      epochs: 500
      lr: 1.0e-3
      weight_decay: 0
      anneal: false
      patience: 50
  paper_dm:
    <<: *paper
    maps: {<<: *maps, neighbours: [50]}
    network: {<<: *network, features: false}
  paper_dm_ml:
    <<: *paper
    maps: {<<: *maps, neighbours: [50]}
    network: {<<: *network, features: false, metric: true}
  paper_dm_ff:
    <<: *paper
    maps: {<<: *maps, neighbours: [10, 50]}
  paper_dm_ml_ff:
    <<: *paper
    maps: {<<: *maps, neighbours: [10, 50]}
    network: {<<: *network, metric: true}

  # What a clinician has already. A name that ends in '?' is used where the cohort has it.
  demographics_apoe: {method: logistic, ablation: true, optional: true, keep: [demographics, "apoe?"]}
  with_mmse: {method: logistic, ablation: true, optional: true, keep: [demographics, "apoe?", mmse]}
  no_cognitive_scores: {method: graph_fusion, ablation: true, optional: true, drop: [mmse, "cognition?"]}

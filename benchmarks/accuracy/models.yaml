# The labels that --models takes, beside any method of the catalog. By default, the stack and its parts run.
models:
  stacked_fusion:
  graph_fusion:
  mffgcn:
  gcn:
  svm:
  logistic:
  boosting:
  real_rows: {method: graph_fusion, encoder: {rows: real, labels: own}}
  generator_labels: {method: graph_fusion, encoder: {labels: own}}
  no_curves: {method: graph_fusion, encoder: {curves: false}}
  untrained_encoders: {method: graph_fusion, encoder: {lr: 1.0e-9}}
  jittered_rows: {method: graph_fusion, encoder: {rows: jittered}}

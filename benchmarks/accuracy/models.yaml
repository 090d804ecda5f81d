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
  jittered_rows: {method: graph_fusion, encoder: {rows: jittered}}

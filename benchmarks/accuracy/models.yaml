splits: {folds: 5, repeats: 3}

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

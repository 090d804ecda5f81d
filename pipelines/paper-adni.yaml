# The second paper's Table 2: accuracy on every pair of classes and on all of them, over repeated 7:1:2 splits.
# The paper leaves the number of repeats, the neighbour counts, the dimension and the patience unstated.
task: each
splits: {kind: holdout, test_share: 0.2, repeats: 10}
table: [accuracy, auc]

settings:
  # The paper has the regions alone. In ADNI's and NACC's files, `clinical` is all else that adml reads.
  drop: ["clinical?", "demographics?", "mmse?", "cognition?", "apoe?"]
  bagging: {splits: 1, share: 0.125}
  preprocessing: {clip: null, unskew: false, censored: false}
  calibrate: false
  decide: likeliest
  missing: impute
  landmarks: real

models:
  svm:
  resnet:
  gcn: &same_graph
    network: {graph: threshold, degree: 10}
  gat: *same_graph
  graph_unet:
  sagpool:
  dirgnn: # on the directed graph of nearest neighbours: direction means nothing in a symmetric one
  dm_gcn: *same_graph
  mffgcn:
    maps: {neighbours: [10, 50], dimensions: 32, relevance: 0}
    network:
      graph: threshold
      degree: 10
      root: false
      penalty: 0
      branch_loss: 0
      epochs: 500
      lr: 1.0e-3
      weight_decay: 0
      anneal: false
      patience: 50
  majority:

# The second paper's Table 2: accuracy on every pair of classes and on all of them, over repeated 7:1:2 splits.
# The paper leaves the number of repeats, the neighbour counts, the dimension and the patience unstated.
task: each
splits: {kind: holdout, test_share: 0.2, repeats: 10}
table: [accuracy, auc]

settings:
  bagging: {splits: 1, share: 0.125}
  preprocessing: {clip: null}
  calibrate: false

models:
  svm:
  resnet:
  gcn:
  gat:
  graph_unet:
  sagpool:
  dirgnn:
  dm_gcn:
  mffgcn:
    maps: {neighbours: [10, 50], dimensions: 32, relevance: 0}
    network:
      graph: threshold
      root: false
      penalty: 0
      branch_loss: 0
      epochs: 500
      lr: 1.0e-3
      weight_decay: 0
      anneal: false
      patience: 50
  majority:

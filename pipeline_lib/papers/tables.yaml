# A row is a set of overrides, as `dvc exp run -S` takes them, beside the figures that were published for CUB.
# {budget} stands for the chosen budget. A column is a path in its stages' details.json, whose {} is the row's
# `measure` or else the table's.

methods:
  resnet18: &resnet18       # each ResNet tunes its last two stages
    budgets.{budget}.student.backbone: fbnet/resnet18
    budgets.{budget}.student.input_px: 64
    budgets.{budget}.student.tuned_blocks: 4
    budgets.{budget}.student.learning_rate: 0.0005
  joined: &joined {<<: *resnet18, "budgets.{budget}.prepare.trials": 20, "budgets.{budget}.prepare.trained_trials": 20}
  fbnet: &fbnet {<<: *resnet18, bowtie.cameras: false, bowtie.renders: false}
  fbnet10: &fbnet10 {<<: *fbnet, "budgets.{budget}.student.backbone": fbnet/resnet10, "budgets.{budget}.student.tuned_blocks": 2}
  fbnet34: &fbnet34 {<<: *fbnet, "budgets.{budget}.student.backbone": fbnet/resnet34, "budgets.{budget}.student.tuned_blocks": 9}
  fbnet50: &fbnet50 {<<: *fbnet, "budgets.{budget}.student.backbone": fbnet/resnet50, "budgets.{budget}.student.tuned_blocks": 9}
  matching: &matching {<<: *fbnet, bowtie.generator: false, bowtie.context: true}
  # The generator gets no feedback, so this is FBNet-view as well as FBNet-aug.
  aug: &aug {<<: *fbnet, bowtie.condition: student, lambda_cat: 0}
  spl: &spl
    hallucinate.view_range_deg: [0, 30]
    hallucinate.mirror: false
    select.branches: [view, pose]
    select.self_paced: true
    select.balanced: false
    select.discard_clusters: false
    select.controls: false
  all: &all {<<: *spl, select.balanced: true, select.discard_clusters: true, select.controls: true}

protocols:
  fbnet: &fbnet_protocol >-
    50 novel classes at once, its own random split, 64 px, a ResNet-18 student, 5 trials. FID and IS use the standard
    Inception and one fake per training photo
  imaginary: &imaginary_protocol >-
    50 novel classes at once, another split, 256 px, the whole classifier fine-tuned, 20 epochs

tables:
  fbnet-1:
    title: "FBNet, table 1: top-1 %"
    protocol: *fbnet_protocol
    stages: [score_recognition]
    measure: top1_64px
    columns: {Base: "base_accuracy.{}", 1-shot: "accuracy.{}_k1", 5-shot: "accuracy.{}_k5"}
    rows:
      - {label: Matching Net, overrides: {<<: *matching, bowtie.rule: neighbours}, published: [58.04, 47.31, 71.53]}
      - {label: Proto-Matching Net, overrides: *matching, published: [57.99, 48.02, 71.42]}
      - {label: FBNet-rec, overrides: *fbnet, measure: control_top1_64px, published: [57.91, 47.53, 71.26]}
      - {label: FBNet-rec with 2D copies, overrides: *fbnet, measure: augmented_top1_64px}
      - {label: FBNet-aug, overrides: *aug, published: [58.03, 47.20, 71.51]}
      - {label: FBNet, overrides: *fbnet, published: [59.43, 48.39, 72.76]}
      - {label: Bowtie, overrides: *resnet18}

  fbnet-2:
    title: "FBNet, table 2: generated images, of novel classes after fine-tuning"
    protocol: *fbnet_protocol
    stages: [score_synthesis]
    columns:
      IS, base: realism.is
      IS, 1-shot: finetuned.realism_k1.is
      IS, 5-shot: finetuned.realism_k5.is
      FID, base: realism.fid
      FID, 1-shot: finetuned.realism_k1.fid
      FID, 5-shot: finetuned.realism_k5.fid
      Right class, %: finetuned.consistency.class_consistency
      View error, aligned: finetuned.consistency.view.aligned_error_deg
    rows:
      - {label: HoloGAN, overrides: {<<: *aug, bowtie.condition: noise, bowtie.synthetic_weight: 0}, published: [3.55, 2.44, 2.58, 79.01, 106.56, 94.73]}
      - {label: FBNet-view, overrides: *aug, published: [3.60, 2.53, 2.64, 75.38, 107.36, 103.25]}
      - {label: FBNet, overrides: *fbnet, published: [3.69, 2.79, 2.83, 70.86, 104.04, 92.97]}
      - {label: Bowtie, overrides: *resnet18}

  fbnet-3:
    title: "FBNet, table 3: top-1 % by student"
    protocol: *fbnet_protocol
    stages: [score_recognition]
    measure: top1_64px
    columns: {1-shot: "accuracy.{}_k1", 5-shot: "accuracy.{}_k5"}
    rows:
      - {label: "Proto, ResNet-10", overrides: *fbnet10, measure: control_top1_64px, published: [46.28, 71.66]}
      - {label: "Proto, ResNet-18", overrides: *fbnet, measure: control_top1_64px, published: [47.53, 71.26]}
      - {label: "Proto, ResNet-34", overrides: *fbnet34, measure: control_top1_64px, published: [46.79, 70.69]}
      - {label: "Proto, ResNet-50", overrides: *fbnet50, measure: control_top1_64px, published: [45.68, 70.00]}
      - {label: "FBNet, ResNet-10", overrides: *fbnet10, published: [48.85, 72.49]}
      - {label: "FBNet, ResNet-18", overrides: *fbnet, published: [48.39, 72.76]}
      - {label: "FBNet, ResNet-34", overrides: *fbnet34, published: [47.65, 71.28]}
      - {label: "FBNet, ResNet-50", overrides: *fbnet50, published: [47.03, 70.95]}
      - {label: "Bowtie, ResNet-18", overrides: *resnet18}

  fbnet-4:
    title: "FBNet, table 4: top-1 % without one part"
    protocol: *fbnet_protocol
    stages: [score_recognition]
    columns: {1-shot: accuracy.top1_64px_k1, 5-shot: accuracy.top1_64px_k5}
    rows:
      - {label: Without distillation, overrides: {<<: *fbnet, distillation: false}, published: [22.47, 34.15]}
      - {label: Without prototypes, overrides: {<<: *fbnet, bowtie.rule: linear}, published: [44.62, 70.04]}
      - {label: Multi-task, overrides: {<<: *fbnet, lambda_cat: 0, bowtie.synthetic_weight: 0, bowtie.shared_head: true}, published: [34.71, 52.54]}
      - {label: FBNet, overrides: *fbnet, published: [48.39, 72.76]}

  fbnet-lambda:
    title: "FBNet, figure 4: the weight of the categorical loss, after fine-tuning"
    protocol: *fbnet_protocol
    stages: [score_recognition, score_synthesis]
    columns:
      Top-1, 5-shot: accuracy.top1_64px_k5
      FID, 5-shot: finetuned.realism_k5.fid
      IS, 5-shot: finetuned.realism_k5.is
      FID, base: realism.fid
      Right class, %: finetuned.consistency.class_consistency
    rows:
      - {label: lambda_cat 0, overrides: {<<: *fbnet, lambda_cat: 0}, published: [68.84, 103.75, 2.58]}
      - {label: lambda_cat 0.1, overrides: {<<: *fbnet, lambda_cat: 0.1}, published: [70.93, 99.50, 2.75]}
      - {label: lambda_cat 1, overrides: {<<: *fbnet, lambda_cat: 1}, published: [72.76, 92.97, 2.83]}
      - {label: lambda_cat 5, overrides: {<<: *fbnet, lambda_cat: 5}, published: [73.09, 114.85, 2.36]}

  imaginary-1:
    title: "Imaginary 3D, table 1: top-5 %"
    protocol: *imaginary_protocol
    stages: [score_selection]
    measure: selected
    columns:
      1-shot: accuracy.{}_top5_k1
      2-shot: accuracy.{}_top5_k2
      5-shot: accuracy.{}_top5_k5
      10-shot: accuracy.{}_top5_k10
      20-shot: accuracy.{}_top5_k20
    rows:
      - {label: Baseline, overrides: *all, measure: brief, published: [27.55, 30.75, 54.25, 58.51, 71.62]}
      - {label: "Baseline, as many steps", overrides: *all, measure: unselected}
      - {label: "2D copies, as many steps", overrides: *all, measure: copied}
      - {label: "Random picks for each shot, with 2D copies", overrides: *all, measure: drawn}
      - {label: "Hardest picks for each shot, with 2D copies", overrides: *all, measure: hardest}
      - {label: Views + poses, overrides: {<<: *spl, select.self_paced: false}, published: [33.40, 43.72, 54.81, 65.27, 74.06]}
      - {label: SPL w/ views, overrides: {<<: *spl, select.branches: [view]}, published: [33.54, 41.49, 54.88, 65.48, 74.97]}
      - {label: SPL w/ poses, overrides: {<<: *spl, select.branches: [pose]}, published: [33.82, 42.47, 54.95, 64.85, 73.64]}
      - label: SPL w/ poses + clustering
        overrides: {<<: *spl, select.branches: [pose], select.discard_clusters: true}
        published: [33.40, 45.05, 57.74, 65.69, 74.62]
      - {label: SPL w/ poses + views, overrides: *spl, published: [35.29, 41.98, 55.37, 66.04, 71.48]}
      - {label: SPL w/ poses + views (balanced), overrides: {<<: *spl, select.balanced: true}, published: [35.77, 44.56, 54.60, 64.30, 74.83]}
      - {label: SPL w/ all, overrides: *all, published: [36.96, 45.40, 58.09, 66.53, 74.83]}

  imaginary-2:
    title: "Imaginary 3D, table 2: top-1 %"
    protocol: *imaginary_protocol
    stages: [score_selection]
    measure: selected
    columns: {1-shot: "accuracy.{}_top1_k1"}
    rows:
      - {label: Baseline, overrides: *all, measure: brief, published: [9.1]}
      - {label: Nearest neighbour, overrides: *all, measure: nearest, published: [9.7]}
      - {label: Shallow, overrides: *all, published: [14.4]}
      - {label: ResNet, overrides: {<<: *all, classifier.learner: resnet}, published: [18.5]}

  joined:                   # in neither paper: fbnet-1's last row and its controls, over enough trials to tell them apart
    title: "The two joined, over 20 trials: top-1 %"
    stages: [score_recognition]
    columns: {1-shot: "accuracy.{}_k1", 5-shot: "accuracy.{}_k5"}
    rows:
      - {label: FBNet-rec, overrides: *joined, measure: control_top1_64px}
      - {label: FBNet-rec with 2D copies, overrides: *joined, measure: augmented_top1_64px}
      - {label: Bowtie, overrides: *joined, measure: top1_64px}
